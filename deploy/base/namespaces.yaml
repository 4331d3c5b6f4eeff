apiVersion: v1
kind: Namespace
metadata:
  name: outlast
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: Namespace
metadata:
  name: outlast-jobs
  labels: {pod-security.kubernetes.io/enforce: restricted}
