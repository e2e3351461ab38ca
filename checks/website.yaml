# Every server behind a URL answers within two seconds, with a certificate that has three days left.
#
#   canaryd run checks/website.yaml --param url=https://www.example.com/
apiVersion: canaryd.dev/v1
kind: Canary
metadata:
  name: website
spec:
  schedule: "@every 1m"
  params:
    - {name: url, value: "https://www.example.com/"}
  steps:
    - name: answers
      retries: 1
      http:
        url: $(params.url)
        addresses: all
        # Take this out where IPv6 can be reached.
        ipFamily: ipv4
        expect:
          maxDuration: 2s
          # A failure wakes somebody. The alert rules give a warning long before.
          validFor: 3d
