version: "2"

run:
  build-tags: [awx, compose, freeze, images, kube, limits, monitoring, vault]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        shared-code-imports-no-service:
          files: ["${base-path}/internal/**", "${base-path}/pkg/**"]
          deny:
            - pkg: github.com/outlast-run/outlast/services
              desc: what services share never imports one
        # A service's other packages are under its internal/ folder, which Go keeps from other services.
        service-imports-no-other:
          files: ["**/services/**"]
          deny:
            - {pkg: "github.com/outlast-run/outlast/services/agent$", desc: &apart services talk by gRPC and the journal}
            - {pkg: "github.com/outlast-run/outlast/services/catalog$", desc: *apart}
            - {pkg: "github.com/outlast-run/outlast/services/dependencymanager$", desc: *apart}
            - {pkg: "github.com/outlast-run/outlast/services/eventingest$", desc: *apart}
            - {pkg: "github.com/outlast-run/outlast/services/gateway$", desc: *apart}
            - {pkg: "github.com/outlast-run/outlast/services/history$", desc: *apart}
            - {pkg: "github.com/outlast-run/outlast/services/notifier$", desc: *apart}
            - {pkg: "github.com/outlast-run/outlast/services/triggers$", desc: *apart}
            - {pkg: "github.com/outlast-run/outlast/services/placement$", desc: *apart}
            - {pkg: "github.com/outlast-run/outlast/services/reaper$", desc: *apart}
            - {pkg: "github.com/outlast-run/outlast/services/taskmanager$", desc: *apart}
            - {pkg: "github.com/outlast-run/outlast/services/workflowmanager$", desc: *apart}
        agent-sees-no-nats:
          files: ["**/services/agent/**"]
          deny:
            - pkg: github.com/nats-io
              desc: an agent only talks to a gateway
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
