version: v2
plugins:
  - local: bin/tools/protoc-gen-go
    out: .
    opt: module=github.com/outlast-run/outlast
  - local: bin/tools/protoc-gen-go-grpc
    out: .
    opt: module=github.com/outlast-run/outlast
  # The REST handlers are the gateway's own, so that no client has to compile them.
  - local: bin/tools/protoc-gen-grpc-gateway
    strategy: all
    out: services/gateway/internal/restgen
    opt:
      - standalone=true
      - module=github.com/outlast-run/outlast/pkg/gen/outlast/v1
      - grpc_api_configuration=proto/outlast/v1/http.yaml
