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
      enableServiceLinks: false
      containers:
        - name: agent
          # Put your image with outlast on its PATH in both places.
          image: registry.example/outlast:1
          command: [outlast, agent, --kubernetes, --name=cluster, --group=pods, --outlast-image=registry.example/outlast:1]
          envFrom:
            # It has OUTLAST_SERVER and OUTLAST_TOKEN.
            - secretRef: {name: outlast-agent}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
