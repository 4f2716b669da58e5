timeZone: Europe/Berlin
webhook: { env: ALERT_URL }

roots:
  backup: s3://backup/hbase
  offsite:
    url: s3://vault/hbase
    s3: { endpoint: "https://s3.example.com", profile: vault }

clusters:
  prod:
    url: hbase://master1:16000,master2:16000
    conf: /etc/hbase/prod
    keytab: /etc/security/backup.keytab
  staging: hbase+zk://zk1:2181

policies:
  nightly:
    cluster: prod
    tables: [orders, "billing:*"]
    cron: "0 2 * * *"
    maxRate: 400MiB
    keep: { daily: 7, weekly: 5 }
    destinations:
      - backup
      - root: offsite
        keep: { monthly: 12 }
        lock: { mode: compliance, for: 30d }
  undo:
    cluster: prod
    tables: orders
    every: 1h
    keep: { hourly: 24 }

drills:
  quarterly:
    root: backup
    cluster: staging
    pick: random
    target: 4h
