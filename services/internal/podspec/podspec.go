// Package podspec reads what users say about their pods. The catalog checks it, and a container group's agent uses it.
package podspec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/json"

	"github.com/outlast-run/outlast/internal/vars"
)

const maxBytes = 64 << 10

// Parse reads a pod_spec_override, which may be empty. The Pod has at least one container.
func Parse(override string) (*corev1.Pod, error) {
	if len(override) > maxBytes {
		return nil, fmt.Errorf("takes %d bytes, and the limit is %d; move large values to a ConfigMap", len(override), maxBytes)
	}
	set, err := vars.Parse(override)
	if err != nil {
		return nil, err
	}
	pod := &corev1.Pod{}
	unknown, err := json.UnmarshalStrict(set.JSON(), pod)
	switch {
	case err != nil:
		return nil, fmt.Errorf("is not a Pod: %s", strings.TrimPrefix(err.Error(), "json: "))
	case len(unknown) > 0:
		return nil, fmt.Errorf("is not a Pod: %w; a Pod has `metadata` and `spec`, and `kubectl explain pod` lists their fields", unknown[0])
	case pod.Kind != "" && pod.Kind != "Pod":
		return nil, fmt.Errorf("is a %.80s; give a Pod", pod.Kind)
	case len(pod.Spec.Containers) == 0:
		pod.Spec.Containers = []corev1.Container{{}}
	}
	return pod, nil
}

// AddResources returns a list, which may be nil, with the `requests` or `limits` of a template over it.
func AddResources(list corev1.ResourceList, amounts map[string]string) (corev1.ResourceList, error) {
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		if len(validation.IsQualifiedName(name)) > 0 {
			return nil, fmt.Errorf("%.80q is not the name of a resource; give one such as cpu, memory or nvidia.com/gpu", name)
		}
		amount, err := parseAmount(amounts[name])
		if err != nil {
			return nil, fmt.Errorf("%.80q is no amount of %s; give one such as 2, 500m or 4Gi", amounts[name], name)
		}
		if list == nil {
			list = corev1.ResourceList{}
		}
		list[corev1.ResourceName(name)] = amount
	}
	return list, nil
}

func parseAmount(text string) (resource.Quantity, error) {
	amount, err := resource.ParseQuantity(text)
	if err == nil && amount.Sign() < 0 {
		err = errors.New("negative")
	}
	return amount, err
}
