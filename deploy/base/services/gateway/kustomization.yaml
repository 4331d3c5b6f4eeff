components: [../../../components/service, ../../../components/autoscaled]
nameSuffix: -gateway
labels: [{pairs: {app.kubernetes.io/component: gateway}, includeSelectors: true}]
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: outlast}
      spec:
        template:
          spec:
            containers:
              - name: outlast
                env:
                  - {name: OUTLAST_LISTEN, value: ":7700"}
                  - {name: OUTLAST_TLS_CERT, value: /secrets/gateway/tls.crt}
                  - {name: OUTLAST_TLS_KEY, value: /secrets/gateway/tls.key}
                  - {name: OUTLAST_ADMIN_TOKEN_FILE, value: /secrets/gateway/admin.token}
                  - {name: OUTLAST_JOIN_TOKEN_FILE, value: /secrets/gateway/join.token}
                  - {name: OUTLAST_STOP_DELAY, value: 5s}
                  - {name: OUTLAST_NATS_MONITOR, value: "http://nats-0.nats:8222,http://nats-1.nats:8222,http://nats-2.nats:8222"}
                ports:
                  - {name: https, containerPort: 7700}
                volumeMounts:
                  - {name: gateway, mountPath: /secrets/gateway}
            volumes:
              - {name: gateway, secret: {secretName: gateway}}
