# PostgreSQL lets a user in over TLS, is a primary, and has connections to spare. The share that is in
# use becomes a metric. The user needs no role, and no right to any table. In a cluster,
# take the password from a Secret: `valueFrom: {secretKeyRef: {name: database, key: password}}`.
#
#   PGPASSWORD=... canaryd run checks/postgres.yaml --param address=db.example.com:5432
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: postgres
spec:
  schedule: "@every 1m"
  params:
    - {name: address, value: "db.example.com:5432"}
    - {name: database, value: postgres}
    - {name: user, value: canaryd}
    - name: password
      valueFrom: {env: PGPASSWORD}
  steps:
    - name: answers
      retries: 1
      # The rows hold no secret, and a metric may not be made of one.
      sensitive: false
      postgres:
        address: $(params.address)
        database: $(params.database)
        username: $(params.user)
        password: $(params.password)
        # For a private CA, add `ca`. For a server with no TLS, take this out.
        tls: {}
        query: >-
          select pg_is_in_recovery() as is_replica,
            sum(numbackends)::float / current_setting('max_connections')::int as connections_used
          from pg_stat_database
      assert:
        - that: not result.rows[0].is_replica
          message: it is a replica, and takes no writes
      warn:
        assert:
          - result.rows[0].connections_used < 0.9
      metrics:
        - name: postgres_connections_used_ratio
          value: result.rows[0].connections_used
