apiVersion: v2
name: canaryd
description: A health checker that finds its own targets in Kubernetes, DNS and Secrets
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [monitoring, prometheus, health-check, synthetic]
annotations:
  artifacthub.io/license: Apache-2.0
