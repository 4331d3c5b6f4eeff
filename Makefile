export CGO_ENABLED := 0

TOOLS := $(CURDIR)/bin/tools

.PHONY: build generate

build:
	go build -o bin/outlast ./cmd/outlast

generate: $(TOOLS)/buf
	$(TOOLS)/buf format -w
	$(TOOLS)/buf generate

# The tools have a module of their own, so that their dependencies are not ours. protoc-gen-go
# comes from ours, to match the library that its output runs on.
$(TOOLS)/buf: tools/go.mod
	GOBIN=$(TOOLS) go install google.golang.org/protobuf/cmd/protoc-gen-go
	GOBIN=$(TOOLS) go -C tools install tool
	@touch $@
