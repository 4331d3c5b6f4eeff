namespace: outlast
resources: [nats.yaml, redis.yaml]
components: [../../components/restricted]
configMapGenerator:
  - {name: nats, files: [nats.conf, cluster.conf]}
  - {name: redis, files: [redis.conf]}
