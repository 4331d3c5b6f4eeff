apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
spec:
  serviceName: nats
  replicas: 3
  # None is ready until two of them have met.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: nats}
  template:
    metadata:
      labels: {app.kubernetes.io/name: nats}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: nats}
      containers:
        - name: nats
          image: nats:2.15-alpine
          command: [nats-server, --config, /etc/nats/cluster.conf, --name, $(POD)]
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            # Change these with the size of the volume. The account's counts all three copies. See docs/disks.md.
            - {name: SERVER_LIMIT, value: 18GB}
            - {name: ACCOUNT_LIMIT, value: 48GB}
          ports:
            - {name: client, containerPort: 4222}
            - {name: cluster, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          # Ready means that its streams have caught up, so a rollout never costs the majority.
          readinessProbe: {httpGet: {port: monitor, path: /healthz}, periodSeconds: 5, timeoutSeconds: 5}
          startupProbe: {httpGet: {port: monitor, path: "/healthz?js-enabled-only=true"}, periodSeconds: 2, failureThreshold: 300}
          livenessProbe: {httpGet: {port: monitor, path: "/healthz?js-enabled-only=true"}, timeoutSeconds: 5, failureThreshold: 6}
          volumeMounts:
            - {name: config, mountPath: /etc/nats}
            - {name: secrets, mountPath: /secrets/nats}
            - {name: data, mountPath: /data}
      volumes:
        - {name: config, configMap: {name: nats}}
        - {name: secrets, secret: {secretName: nats}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: nats
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: nats}
  ports:
    - {name: client, port: 4222}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nats
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: nats}
