// Package kube runs attempts as pods, for the agent of a container group.
//
// It keeps no state. For each pod, it compares what the server wants with what Kubernetes has, and takes the step
// that is due. The pod claims its attempt and sends its output by itself, so only making it, explaining why it does
// not start or was lost, and deleting it are done here.
package kube
