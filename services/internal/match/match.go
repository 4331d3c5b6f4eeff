// Package match says whether a node and a job would have each other, whatever the node's load. Placement asks
// before it picks a node, and the task-manager again at the claim.
package match

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/reflect/protoreflect"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/condition"
)

// DemandOf returns what a job asks of a node, without what only the queue knows.
func DemandOf(j *storev1.Job) *clusterv1.Demand {
	return Fill(&clusterv1.Demand{}, j)
}

// Fill is DemandOf into a message that is used again.
func Fill(demand *clusterv1.Demand, j *storev1.Job) *clusterv1.Demand {
	*demand = clusterv1.Demand{
		JobId: j.Id, InstanceGroups: job.Groups(j), Impact: j.Impact, LastResort: j.UnclaimedBy, Content: ContentOf(j),
		Require: j.Require, PreventSharedNodeFallback: j.PreventSharedNodeFallback, Organization: j.Organization,
		Kind: j.Kind, Template: j.Template, Project: j.Project, Inventory: j.Inventory, Priority: j.Priority, Labels: j.Labels,
		ExecutionEnvironment: j.ExecutionEnvironment, PodSize: sizeOf(j.PodResources),
	}
	return demand
}

// sizeOf is part of a counter's name, and so of the stored format.
func sizeOf(resources *outlastv1.PodResources) string {
	if len(resources.GetRequests())+len(resources.GetLimits()) == 0 {
		return ""
	}
	return strconv.FormatUint(xxhash.Sum64(fmt.Appendf(nil, "%q%q", resources.Requests, resources.Limits)), 36)
}

// ContentOf returns the digests of the archives that a job's node downloads, and the name of the job's own image.
func ContentOf(j *storev1.Job) (digests []string) {
	for _, input := range j.Inputs {
		if digest := input.Fetched.GetArchive(); digest != "" {
			digests = append(digests, digest)
		}
	}
	if j.ExecutionEnvironment != "" {
		digests = append(digests, j.ExecutionEnvironment)
	}
	return digests
}

// Cause is what keeps a job off a node. It follows a number of nodes, or "is".
type Cause string

// The causes.
const (
	Foreign  Cause = "of another organization"
	Shared   Cause = "not of its organization"
	Unmet    Cause = "not as it requires"
	Declined Cause = "barring it by `start`"
)

// Mismatch is empty if the two match.
type Mismatch struct {
	Cause Cause
	// Fault is set if a condition could not be evaluated, which counts as false.
	Fault string
	// Passing says that it rests on the node's attributes, and so may be gone in a moment.
	Passing bool
}

// Check compares a node with a job.
func Check(node *storev1.Node, job *clusterv1.Demand) Mismatch {
	switch owner := node.Profile.GetOrganization(); {
	case owner != "" && owner != job.Organization:
		return Mismatch{Cause: Foreign}
	case owner == "" && job.PreventSharedNodeFallback:
		return Mismatch{Cause: Shared}
	}
	if unmet := check(condition.Require, Unmet, "the job's `require`", job.Require, node, job); unmet.Cause != "" {
		return unmet
	}
	return check(condition.Start, Declined, "the node's `start`", node.Profile.GetStart(), node, job)
}

func check(scope *condition.Scope, cause Cause, name, expression string, node *storev1.Node, job *clusterv1.Demand) Mismatch {
	if expression == "" {
		return Mismatch{}
	}
	var holds bool
	compiled, err := scope.Compile(expression)
	if err == nil {
		holds, err = compiled.Admits(node, job)
	}
	if holds {
		return Mismatch{}
	}
	// An attribute that is not set is not going to be, unless a hook has yet to answer.
	unanswered := slices.ContainsFunc(node.Profile.GetProbes(), func(probe *outlastv1.NodeProbe) bool { return !probe.Answered })
	passing := compiled != nil && compiled.ReadsAttributes() && (err == nil || unanswered) && !compiled.IsSettledWithoutAttributes(node, job)
	found := Mismatch{Cause: cause, Passing: passing}
	if err != nil {
		found.Fault = fmt.Sprintf("on node %s, %s cannot be evaluated: %v", node.Name, name, err)
	}
	return found
}

// Lens is the fields of a job that some nodes' `start` reads. The zero value reads none.
type Lens []protoreflect.Name

// Widen adds what a node, which may be nil, reads. It reports whether any of that is new.
func (l *Lens) Widen(node *storev1.Node) bool {
	before := len(*l)
	if start := node.GetProfile().GetStart(); start != "" {
		if compiled, err := condition.Start.Compile(start); err == nil {
			*l = slices.Compact(slices.Sorted(slices.Values(append(compiled.JobFields(), *l...))))
		}
	}
	return len(*l) > before
}

// Likeness is the same for all the jobs that the nodes of a lens cannot tell apart.
type Likeness struct {
	organization, require, podSize, seen string
	ownNodesOnly, hasImage               bool
}

// LikenessOf looks at a job through the lens.
func (l Lens) LikenessOf(job *clusterv1.Demand) Likeness {
	var seen []byte
	for _, name := range l {
		if message := job.ProtoReflect(); name == "labels" {
			seen = fmt.Appendf(seen, "%q", job.Labels)
		} else {
			seen = fmt.Appendf(seen, "%q", message.Get(message.Descriptor().Fields().ByName(name)).String())
		}
	}
	return Likeness{job.Organization, job.Require, job.PodSize, string(seen), job.PreventSharedNodeFallback, job.ExecutionEnvironment != ""}
}
