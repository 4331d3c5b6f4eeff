version: v2
clean: true
plugins:
  - local: bin/tools/protoc-gen-go
    out: pkg/gen
    opt: paths=source_relative
  - local: bin/tools/protoc-gen-go-grpc
    out: pkg/gen
    opt: paths=source_relative
  - local: bin/tools/protoc-gen-grpc-gateway
    strategy: all
    out: pkg/gen
    opt:
      - paths=source_relative
      - grpc_api_configuration=proto/outlast/v1/http.yaml
