# All of Temporal's services in one process. system_temporal_server.go fills in the template.
log: {stdout: true, level: error}

persistence:
  defaultStore: temporal
  visibilityStore: visibility
  numHistoryShards: 4
  datastores:
    temporal:
      sql: &database
        pluginName: postgres12_pgx
        connectProtocol: tcp
        connectAddr: "127.0.0.1:{{index .Ports 0}}"
        user: bench
        databaseName: temporal
        maxConns: 10
        maxIdleConns: 10
    visibility:
      sql: {<<: *database, databaseName: visibility, maxConns: 2, maxIdleConns: 2}

services:
  frontend: {rpc: {bindOnLocalHost: true, grpcPort: {{index .Ports 1}}, membershipPort: {{index .Ports 2}} }}
  history: {rpc: {bindOnLocalHost: true, grpcPort: {{index .Ports 3}}, membershipPort: {{index .Ports 4}} }}
  matching: {rpc: {bindOnLocalHost: true, grpcPort: {{index .Ports 5}}, membershipPort: {{index .Ports 6}} }}
  worker: {rpc: {bindOnLocalHost: true, grpcPort: {{index .Ports 7}}, membershipPort: {{index .Ports 8}} }}

global:
  membership: {broadcastAddress: 127.0.0.1}

clusterMetadata:
  failoverVersionIncrement: 10
  masterClusterName: bench
  currentClusterName: bench
  clusterInformation:
    bench: {enabled: true, initialFailoverVersion: 1, rpcAddress: "127.0.0.1:{{index .Ports 1}}"}

dynamicConfigClient: {filepath: "{{.Dir}}/temporal-tuning.yaml", pollInterval: 1h}
