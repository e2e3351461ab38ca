# A port that must not be reachable from here refuses or ignores a connection, at each of the host's
# addresses. A name that does not resolve fails: it shows nothing about the port.
#
#   canaryd run checks/closed-port.yaml --param address=db.example.com:5432
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: closed-port
spec:
  schedule: "@every 5m"
  params:
    - {name: address, value: "db.example.com:5432"}
  steps:
    # Without this, a name server that times out would pass for a firewall.
    - name: resolves
      when: not (params.address | matches("^[0-9.]+:|]"))
      dns:
        name: $(params.address | split(":") | first)
        type: IP
    - name: closed
      # A firewall that drops packets gives a timeout.
      expectFailure: [connect, timeout]
      timeout: 3s
      tcp:
        address: $(params.address)
        addresses: all
