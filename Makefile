export CGO_ENABLED := 0

TOOLS := $(CURDIR)/bin/tools

.PHONY: bench build generate test-journal

build:
	go build -o bin/outlast ./cmd/outlast

generate: $(TOOLS)/buf
	$(TOOLS)/buf format -w
	$(TOOLS)/buf generate
	$(TOOLS)/buf generate --template buf.gen.openapi.yaml
	perl -0pi -e 's/"string"(,\s+"format": "int64")/"integer"$$1/g' docs/openapi.swagger.json

# Checks the journal's linearizability under random faults for as long as SOAK says.
SOAK ?= 10m
test-journal:
	go test ./pkg/journal -count=1 -timeout=0 -v -run 'Linearizable|Model' -soak=$(SOAK) -rapid.checks=20000 -rapid.seed=0

# BENCH holds its flags, as in: make bench BENCH='-systems outlast -jobs 5000'
bench: build
	go -C test/bench build -o ../../bin/bench .
	bin/bench $(BENCH)

# The tools have a module of their own, so that their dependencies are not ours. protoc-gen-go
# comes from ours, to match the library that its output runs on.
$(TOOLS)/buf: tools/go.mod
	GOBIN=$(TOOLS) go install google.golang.org/protobuf/cmd/protoc-gen-go
	GOBIN=$(TOOLS) go -C tools install tool
	@touch $@
