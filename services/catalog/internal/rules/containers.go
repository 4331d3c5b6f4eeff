package rules

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/validation"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/image"
	"github.com/outlast-run/outlast/services/internal/podspec"
)

func (d *draft) checkImage(field, name string) {
	if name == "" {
		return
	}
	if err := image.Check(name); err != nil {
		d.fail(field, "%v", err)
	}
}

// checkContainers also fills in what a group's pod_spec_override implies.
func (d *draft) checkContainers(g *outlastv1.InstanceGroup) {
	if g == nil {
		return
	}
	d.checkImage("image", g.Image)
	g.IsContainerGroup = g.IsContainerGroup || g.Namespace != "" || g.PodSpecOverride != "" || g.MaxPendingPods != 0 || g.PodStartTimeout != 0
	if !g.IsContainerGroup {
		return
	}
	pod, err := podspec.Parse(g.PodSpecOverride)
	if err != nil {
		d.fail("pod_spec_override", "%v", err)
		return
	}
	d.checkImage("pod_spec_override", pod.Spec.Containers[0].Image)
	g.Image = d.agree("image", g.Image, pod.Spec.Containers[0].Image)
	switch g.Namespace = d.agree("namespace", g.Namespace, pod.Namespace); {
	case g.Namespace == "":
		d.fail("namespace", "missing; a container group needs the namespace to make its pods in")
	case len(validation.IsDNS1123Label(g.Namespace)) > 0:
		d.fail("namespace", "%.80q is not the name of a namespace; use up to 63 lower-case letters, digits and -", g.Namespace)
	}
}

func (d *draft) agree(field, own, overridden string) string {
	if own != "" && overridden != "" && own != overridden {
		d.fail(field, "is %.80q here, and %.80q in pod_spec_override; remove one of the two", own, overridden)
	}
	return cmp.Or(own, overridden)
}

func (d *draft) checkResources(field string, amounts map[string]string) {
	if !d.checkCount(field, len(amounts)) {
		return
	}
	if _, err := podspec.AddResources(nil, amounts); err != nil {
		d.fail(field, "%v", err)
	}
}
