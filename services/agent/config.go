package agent

import "google.golang.org/grpc"

// Config is an agent's settings.
type Config struct {
	// Name is the node's name, unique in the installation.
	Name string
	// DataDir holds the node's identity, its attempts and its cache. One agent uses it at a time.
	DataDir string
	// Groups are the instance groups that the node joins. None means "default".
	Groups []string
	// Capacity is how many units of work may run at once. 0 derives it from CPUs and memory. Too
	// high, and jobs compete for memory; too low, and they queue beside an idle machine.
	Capacity int
	// CapacityAdjustment, from 0 to 1, puts a derived capacity between the lower and the higher of
	// what CPUs and memory allow.
	CapacityAdjustment float64
	// File, if set, holds an outlast.v1.AgentConfig. It is read again on SIGHUP.
	File string
	// Labels go over the file's.
	Labels map[string]string
	// ContainerEngine is the podman or docker that runs jobs which have an image, as a name or a path. Empty
	// means the first of the two on PATH, and "none" that the node takes no such job.
	ContainerEngine string
	// ExitWhenDrained shuts the app down, with exit code 0, once the node is drained and has no job.
	ExitWhenDrained bool
	// Version is the program's version, shown with the node.
	Version string
	// Enrols makes the agent get a token of its own, with the one that its Gateway carries.
	Enrols bool
	// PodUID is set for the agent in a pod. That runs the one attempt that its token is for, and then shuts the app down.
	PodUID string
}

// Kubernetes is what the agent of container groups needs besides a Config.
type Kubernetes struct {
	// Kubeconfig is a file's path. Empty means the one that kubectl would read, or else the pod's service account.
	Kubeconfig string
	// Image has this program on its PATH. Each pod copies it from there.
	Image string
	// PodServer is the URL at which pods reach a gateway.
	PodServer string
	// PodAuthorities, if set, are the certificates by which pods know it, in PEM form.
	PodAuthorities string
}

// Gateway is the connection to the server. It must put the token that the agent was given on each call
// that has none.
//
// While the server is away, the agent calls the connection's ResetConnectBackoff, if it has one as
// a *grpc.ClientConn does, so that it is back within a second of the server.
type Gateway struct{ grpc.ClientConnInterface }
