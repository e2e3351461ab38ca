# A job that cannot be probed, such as a nightly backup, reports in on time and says that it went well.
# In a cluster, take the token from a Secret: `valueFrom: {secretKeyRef: {name: cron-job, key: token}}`.
#
#   HEARTBEAT_TOKEN=... canaryd serve checks/cron-job.yaml --store history.db
#
# In the job's crontab, with the same HEARTBEAT_TOKEN and with CANARYD=http://127.0.0.1:9711:
#
#   0 3 * * * ./backup.sh && ok=true || ok=false; curl -fsS --retry 5 --retry-connrefused -X POST -H "Authorization: Bearer $HEARTBEAT_TOKEN" "$CANARYD/api/v1/heartbeats/default/cron-job/backup?ok=$ok"
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: cron-job
spec:
  params:
    - name: token
      valueFrom: {env: HEARTBEAT_TOKEN}
  steps:
    - name: backup
      heartbeat:
        # Change it to the job's interval, plus the longest that the job may take.
        within: 26h
        token: $(params.token)
