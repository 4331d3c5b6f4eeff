export CGO_ENABLED := 0
# A cache that is shared with another checkout gives that one's paths, and findings that are excluded here.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/tools/lint-cache

TOOLS := $(CURDIR)/bin/tools
LINTERS := $(TOOLS)/linters
# With no tag, it is the version that `go install` would give.
VERSION := $(shell exec 2>/dev/null; git describe --tags --match 'v*' --dirty || TZ=UTC git log -1 --abbrev=12 --date=format-local:%Y%m%d%H%M%S --format=v0.0.0-%cd-%h)
CONSOLE := services/gateway/internal/console
GENERATED_GO := pkg/gen internal/gen services/gateway/internal/restgen
GENERATED := $(GENERATED_GO) docs/openapi.swagger.json docs/reference $(CONSOLE)/web/api.d.ts
REFERENCE := go run ./cmd/outlast/internal/reference
RELEASES := test/testdata/releases

.PHONY: bench build chaos check-generated check-released demo dist freeze fuzz generate lint lint-programs test test-ansible test-awx test-compose test-images test-journal test-kube test-limits test-monitoring test-outage test-programs test-vault

build:
	go build -ldflags '-X main.version=$(VERSION)' -o bin/outlast ./cmd/outlast

demo: build
	@scripts/install-missing ansible-playbook
	bin/outlast demo

# PLATFORMS=linux/amd64 builds fewer.
dist:
	@scripts/install-missing dpkg-deb
	scripts/dist $(VERSION) dist

# Go's cache cannot see into the programs that the tests run, so it is not used. `make lint` does the vetting.
test: test-programs
	go test -vet=off -count=1 -timeout=15m ./...
	go -C test/bench test -vet=off -count=1 .

test-programs:
	@scripts/install-missing ansible-playbook ansible-runner chromium curl git redis-server ssh sshd sshpass

# Tries the large limits just below and far above, with 2 GiB for each process. It needs 45 GB of disk and 10 GB of memory.
test-limits: build
	@scripts/install-missing ansible-playbook
	go test ./test -tags limits -c -o bin/limits.test
	cd test && ulimit -S -d 2097152 && OUTLAST_TEST_BINARY=$(CURDIR)/bin/outlast ../bin/limits.test -test.v -test.timeout=30m -test.run '^TestLimitOf.*($(RUN))'

# Runs each fuzz test for FUZZTIME. `make test` runs only their seeds.
FUZZTIME ?= 30s
fuzz:
	git grep -o '^func Fuzz[[:alnum:]]*' | sed 's|/[^/]*:func | |' | while read -r package name; do \
		go test ./$$package -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x || exit; done

# Checks the journal's linearizability under random faults for as long as SOAK says.
SOAK ?= 10m
test-journal:
	go test ./internal/journal -count=1 -timeout=0 -v -run 'Linearizable|Model' -soak=$(SOAK) -rapid.checks=20000 -rapid.seed=0

# Keeps all three NATS servers down under a running playbook for as long as OUTAGE says.
OUTAGE ?= 2m
test-outage:
	@scripts/install-missing ansible-playbook
	go test ./test -count=1 -timeout=0 -v -run 'OutageOfNATS$$' -outage=$(OUTAGE)

# Runs the tests that run Ansible under conda-forge's ansible-core of the version in ANSIBLE. It needs micromamba.
ANSIBLE ?= 2.20.3
OTHER_ANSIBLE := $(TOOLS)/ansible-$(ANSIBLE)
test-ansible: test-programs
	test -x $(OTHER_ANSIBLE)/bin/ansible-playbook || \
		micromamba create --quiet --yes --prefix $(OTHER_ANSIBLE) --channel conda-forge ansible-core=$(ANSIBLE)
	OUTLAST_TEST_OTHER_ANSIBLE=$$(dirname "$$(command -v ansible-playbook)") PATH=$(OTHER_ANSIBLE)/bin:$$PATH \
		go test -vet=off -count=1 -timeout=15m ./services/agent/... ./internal/vars ./internal/launch/internal/hosts ./internal/credential/internal/jinja

# Has a real Prometheus scrape a cluster, with the rules and the dashboard of deploy/monitoring.
test-monitoring:
	@scripts/install-missing prometheus promtool redis-server
	go test ./test -tags monitoring -count=1 -v -run '^TestProm(etheus|tool)'

# Runs AWX's own command and collection: those on this machine, or those that AWX, AWX_COLLECTIONS or AWX_SOURCE name. See docs/awx-api.md.
test-awx:
	@scripts/install-missing ansible-playbook git
	go test ./test -tags awx -count=1 -timeout=30m -v -run '^TestRealAWX'

# Looks secrets up in a real Vault or OpenBao, which must be on PATH.
test-vault:
	go test -tags vault -count=1 -v -run RealVault ./services/taskmanager/internal/vault

# Runs container groups and the files in deploy/ on the cluster in KUBECONFIG, or else on one of its own. See test/rigs/with-kube.
RUN ?= .
test-kube: build
	go test ./test -tags kube -c -o bin/kube.test
	cd test && OUTLAST_TEST_BINARY=$(CURDIR)/bin/outlast rigs/with-kube ../bin/kube.test -test.v -test.parallel=3 -test.timeout=30m -test.run '^TestKube.*($(RUN))'

# Builds the Dockerfile, and runs docker-compose.yml on a real engine. It needs what test/rigs/namespaces.sh does.
test-compose: build
	go test ./test -tags compose -c -o bin/compose.test
	cd test && OUTLAST_TEST_BINARY=$(CURDIR)/bin/outlast rigs/with-compose ../bin/compose.test -test.v -test.timeout=30m -test.run '^TestCompose'

# Runs jobs in images under a real docker and podman. It needs what test/rigs/namespaces.sh does.
test-images: export DOCKER_RIG_STATE ?= /tmp/outlast-images
test-images:
	@scripts/install-missing git
	trap 'test/rigs/docker down' EXIT; trap 'exit 130' INT TERM; test/rigs/docker up && \
		go test -tags images ./test -count=1 -timeout=30m -parallel=4 -v -run '^TestImage'

# Runs a whole installation under load and faults, once for each seed. See docs/chaos.md.
SEEDS ?= 1 2 3 4
FAULTS ?= 250
JOBS ?= 2500
PROBES ?= 20
LIMITED ?= 2000
chaos:
	@scripts/install-missing ansible-playbook git redis-server
	go test ./test/chaos -count=1 -timeout=0 -v -seeds='$(SEEDS)' -faults=$(FAULTS) -jobs=$(JOBS) -probes=$(PROBES) -limited=$(LIMITED)

# BENCH holds its flags, as in: make bench BENCH='-suites burst -systems outlast'
bench: build
	go -C test/bench build -o ../../bin/bench .
	bin/bench $(BENCH)

generate: $(TOOLS)/buf
	$(TOOLS)/buf format -w
	rm -rf $(GENERATED_GO)
	$(TOOLS)/buf generate
	$(TOOLS)/buf generate --template buf.gen.openapi.yaml
	perl -0pi -e 's/"string"(,\s+"format": "int64")/"integer"$$1/g' docs/openapi.swagger.json
	go run ./$(CONSOLE)/apitypes >$(CONSOLE)/web/api.d.ts
	$(TOOLS)/buf build -o - | $(REFERENCE) docs/reference

check-generated: generate
	@test -z "$$(git status --porcelain proto $(GENERATED) | tee /dev/stderr)" || \
		{ echo "Generated files differ from the commit: run make generate, and commit them." >&2; exit 1; }

# Holds the protos, routes, commands, flags, metrics and Go client against every release. `make test` opens their data.
check-released: $(TOOLS)/buf
	$(REFERENCE) -surface >bin/surface.txt
	@for release in $(RELEASES)/*; do \
		$(TOOLS)/buf breaking --against $$release/protos.binpb || exit; \
		grep -vxFf bin/surface.txt $$release/surface.txt; test $$? = 1 || { echo "$$release has the names above, and this commit does not: put them back." >&2; exit 1; }; \
	done

# Records this commit as a release, as in: make freeze RELEASE=2
freeze: $(TOOLS)/buf
	mkdir $(RELEASES)/$(RELEASE)
	$(TOOLS)/buf build --exclude-source-info -o $(RELEASES)/$(RELEASE)/protos.binpb
	$(REFERENCE) -surface >$(RELEASES)/$(RELEASE)/surface.txt
	go test ./test -tags freeze -count=1 -run '^TestFreeze$$' -freeze-into=$(CURDIR)/$(RELEASES)/$(RELEASE)

lint-programs: $(TOOLS)/buf $(LINTERS)/installed

lint: lint-programs
	$(TOOLS)/buf lint
	go build ./...
	go vet -tags awx,compose,freeze,images,kube,limits,monitoring,vault ./...
	go -C test/bench vet .
	$(LINTERS)/bin/golangci-lint run
	cd test/bench && $(LINTERS)/bin/golangci-lint run
	$(LINTERS)/bin/ruff check --quiet
	$(LINTERS)/bin/ruff format --check --quiet
	$(LINTERS)/bin/mypy
	$(LINTERS)/bin/biome ci --error-on-warnings
	CONDA_PREFIX=$(LINTERS) PATH=$(LINTERS)/bin:$$PATH tsc

# The plugins are tools of our module, to match the libraries that their output runs on.
$(TOOLS)/buf: scripts/install-buf go.mod
	GOBIN=$(TOOLS) go install tool
	@scripts/install-buf $(TOOLS)
	@touch $@

# After buf, as two runs of micromamba would wait for one lock.
$(LINTERS)/installed: scripts/install-linters | $(TOOLS)/buf
	@scripts/install-linters $(LINTERS)
	@touch $@
