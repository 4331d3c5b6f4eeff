package serve

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"go.uber.org/fx"

	"github.com/outlast-run/outlast/cmd/outlast/internal/connect"
	"github.com/outlast-run/outlast/services/agent"
)

type kubernetesFlags struct {
	enabled bool
	agent.Kubernetes
}

func (f *kubernetesFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.enabled, "kubernetes", false, "serve container groups, and run each job as a pod")
	flags.StringVar(&f.Kubeconfig, "kubeconfig", "", "with --kubernetes, the cluster's `FILE` (default: as kubectl, or the pod's service account)")
	flags.StringVar(&f.Image, "agent-image", "", "with --kubernetes, an `IMAGE` with outlast on its PATH, from which each pod copies it")
	flags.StringVar(&f.PodServer, "pod-server", "", "with --kubernetes, the `URL` at which pods reach the server (default: --server)")
}

// module returns the kind of agent that the flags ask for.
func (f *kubernetesFlags) module(config agent.Config, server connect.Target) (fx.Option, error) {
	switch {
	case !f.enabled && f.Kubernetes != agent.Kubernetes{}:
		return nil, errors.New("--kubeconfig, --agent-image and --pod-server are for container groups; add --kubernetes")
	case !f.enabled:
		return agent.Module, nil
	case len(config.Groups) == 0 || f.Image == "":
		return nil, errors.New("--kubernetes needs --group with a container group, and --agent-image with an image that has this program")
	case config.File != "" || config.ExitWhenDrained || config.ContainerEngine != "":
		return nil, errors.New("--config, --exit-when-drained and --container-engine are for a machine; leave them out with --kubernetes")
	case f.PodServer == "" && server.IsLoopback():
		return nil, fmt.Errorf("pods cannot reach %s, which is their own loopback; give --pod-server with a URL that they can", server.URL())
	case f.PodServer == "":
		f.PodServer = server.URL()
	}
	if err := connect.CheckServer(f.PodServer); err != nil {
		return nil, fmt.Errorf("--pod-server: %w", err)
	}
	f.PodAuthorities = string(server.Authorities)
	return fx.Options(fx.Supply(f.Kubernetes), agent.KubernetesModule), nil
}
