# npm pack && docker build -f deploy/Dockerfile -t snapferry .
FROM node:26-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libgssapi-krb5-2 && rm -rf /var/lib/apt/lists/*
COPY snapferry-*.tgz /tmp/
RUN npm install --global --ignore-scripts /tmp/snapferry-*.tgz && npm cache clean --force
USER 1000
ENTRYPOINT ["snapferry"]
