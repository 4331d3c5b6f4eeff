apiVersion: apps/v1
kind: Deployment
metadata:
  name: outlast
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: outlast, outlast.run/track: stable}
  template:
    metadata:
      labels: {app.kubernetes.io/name: outlast, outlast.run/track: stable}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "7701", prometheus.io/path: /metrics}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: outlast}
      containers:
        - name: outlast
          image: outlast
          command: [outlast, serve, $(SERVICE), --data=/data]
          env:
            - {name: SERVICE, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/component']"}}}
          envFrom:
            - configMapRef: {name: settings}
          ports:
            - {name: monitor, containerPort: 7701}
          # No limit on memory, which follows the live jobs: a replica that is killed for it would only read them again.
          resources:
            requests: {cpu: 50m, memory: 128Mi}
          # It answers only once it has read the journal.
          startupProbe: {httpGet: {port: monitor, path: /healthz}, periodSeconds: 2, failureThreshold: 300}
          readinessProbe: {httpGet: {port: monitor, path: /readyz}, periodSeconds: 5, timeoutSeconds: 3}
          livenessProbe: {httpGet: {port: monitor, path: /healthz}, timeoutSeconds: 5, failureThreshold: 6}
          volumeMounts:
            - {name: secrets, mountPath: /secrets/services}
            - {name: data, mountPath: /data}
      volumes:
        - {name: secrets, secret: {secretName: services}}
        # For history's database, which a new pod rebuilds.
        - {name: data, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: outlast
spec:
  maxUnavailable: 1
  # While NATS is away none is ready, which must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: outlast, outlast.run/track: stable}
