# One is enough: while it is away jobs run on, and new ones wait.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: redis
spec:
  # With two at once, placement's replicas would not share one ledger.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: redis}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: redis
          image: redis:7.4-alpine
          command: [redis-server, /etc/redis/redis.conf]
          ports:
            - {name: client, containerPort: 6379}
          resources:
            requests: {cpu: 20m, memory: 32Mi}
          readinessProbe:
            # To be asked for the password is answer enough.
            exec:
              command: [sh, -c, "cd /secrets/redis && redis-cli --tls --cacert ca.crt --cert tls.crt --key tls.key ping 2>&1 | grep NOAUTH"]
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /etc/redis}
            - {name: secrets, mountPath: /secrets/redis}
      volumes:
        - {name: config, configMap: {name: redis}}
        - {name: secrets, secret: {secretName: redis}}
---
apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  selector: {app.kubernetes.io/name: redis}
  ports:
    - {name: client, port: 6379}
