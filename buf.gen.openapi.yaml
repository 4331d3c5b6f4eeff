# Apart from buf.gen.yaml, as it covers only the public API.
version: v2
inputs:
  - directory: proto
    paths: [proto/outlast/v1]
plugins:
  - local: bin/tools/protoc-gen-openapiv2
    out: docs
    strategy: all
    opt:
      - grpc_api_configuration=proto/outlast/v1/http.yaml
      - openapi_configuration=proto/outlast/v1/openapi.yaml
      - allow_merge=true
      - merge_file_name=openapi
      - json_names_for_fields=false
      - openapi_naming_strategy=simple
      - simple_operation_ids=true
      - omit_enum_default_value=true
