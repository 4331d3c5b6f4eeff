# The agent of a container group, with a second replica that stands by. See docs/kubernetes.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: outlast-agent
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: outlast-agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: outlast-agent}
    spec:
      serviceAccountName: outlast-agent
      containers:
        - name: agent
          image: outlast
          command: [outlast, agent, --kubernetes]
          env:
            - {name: OUTLAST_NAME, value: cluster}
            - {name: OUTLAST_GROUP, value: pods}
            - {name: OUTLAST_AGENT_IMAGE, value: outlast}
            - {name: OUTLAST_SERVER, value: "https://gateway.outlast:7700"}
            - {name: OUTLAST_CA_CERT, value: /secrets/agent/ca.crt}
            - {name: OUTLAST_TOKEN_FILE, value: /secrets/agent/join.token}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
          volumeMounts:
            - {name: secrets, mountPath: /secrets/agent}
      volumes:
        - {name: secrets, secret: {secretName: outlast-agent}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: outlast-agent
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: outlast-agent}
