# Fleet workers. Build the image from the Dockerfile beside this, push it and name it below. Put TEMPORAL_ADDRESS and
# the stores' credentials in worker.env, then:
#   kubectl create secret generic snapferry --from-env-file=worker.env
#   kubectl create configmap hbase-conf --from-file=/etc/hbase/conf
#   kubectl apply -f kubernetes.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: snapferry-worker
spec:
  replicas: 2
  selector:
    matchLabels: { app: snapferry-worker }
  template:
    metadata:
      labels: { app: snapferry-worker }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9464" }
    spec:
      # The 20 s grace period, plus time to hand unfinished activities back to Temporal.
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: registry.example.com/snapferry:0.1.0
          args: [worker, --grace, 20s, --metrics, "0.0.0.0:9464"]
          envFrom:
            - secretRef: { name: snapferry }
          env:
            - { name: HBASE_CONF_DIR, value: /etc/hbase/conf }
          ports:
            - { name: metrics, containerPort: 9464 }
          livenessProbe:
            httpGet: { path: /metrics, port: metrics }
            initialDelaySeconds: 15
          resources:
            requests: { cpu: "2", memory: 768Mi }
            limits: { memory: 1536Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: hbase-conf, mountPath: /etc/hbase/conf, readOnly: true }
            # Long file lists are sorted here.
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: hbase-conf, configMap: { name: hbase-conf } }
        - { name: tmp, emptyDir: {} }
