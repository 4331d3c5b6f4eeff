package kube

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// exceededQuota reads the only part of the answer that tells a full quota from any other 403.
var exceededQuota = regexp.MustCompile(`exceeded quota: \S+, requested: (\S+), used: \S+, limited: (\S+)`)

// lacksPermission tells the authorizer's 403 from a policy's, which may also say "cannot".
var lacksPermission = regexp.MustCompile(` cannot \w+ resource "\S+" in API group `)

// judge says what the API server's failure means for a job that has not started. The step is a refusal, or else
// the stall to report while the call is tried again.
func judge(err error) step {
	passing := step{after: hiccup, action: stall, reason: outlastv1.Wait_pod, text: "the Kubernetes API fails, and is tried again: " + err.Error()}
	answer, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return passing
	}
	message := answer.ErrStatus.Message
	refusal := func(format string) step { return step{action: refuse, text: fmt.Sprintf(format, sentence(message))} }
	switch quota, code := exceededQuota.FindStringSubmatch(message), int(answer.ErrStatus.Code); {
	case quota != nil && exceeds(quota[1], quota[2]):
		return refusal("its pod needs more than the whole quota (%s); lower its pod_resources, or raise the quota")
	case quota != nil:
		return step{action: stall, reason: outlastv1.Wait_quota, text: "the quota of its namespace is full: " + quota[0]}
	case strings.Contains(message, "status unknown for quota"):
		return passing
	case strings.Contains(message, "failed quota"):
		return refusal("a quota demands more of its pod (%s); give that in pod_resources, or in the group's pod_spec_override")
	case code == http.StatusUnauthorized:
		// client-go passes a 401 on even when it renews the credential for the next call.
		passing.text = fmt.Sprintf("Kubernetes does not accept the agent's credentials (%s); if that lasts, renew its kubeconfig and restart it", sentence(message))
	case code == http.StatusForbidden && lacksPermission.MatchString(message):
		// A new binding takes a moment to reach every API server.
		lacking := refusal("the agent lacks a permission (%s); bind it to the Role in deploy/container-group")
		lacking.after = hiccup
		return lacking
	case code == http.StatusUnprocessableEntity || code == http.StatusBadRequest:
		return refusal("its pod is invalid (%s); correct the group's pod_spec_override, or its pod_resources")
	case code == http.StatusForbidden || code == http.StatusNotFound || code == http.StatusRequestEntityTooLarge:
		return refusal("Kubernetes refused its pod: %s")
	}
	return passing
}

// exceeds takes two lists such as "pods=1,requests.cpu=2".
func exceeds(requested, limited string) bool {
	limits := amountsOf(limited)
	for name, amount := range amountsOf(requested) {
		if limit, has := limits[name]; has && amount.Cmp(limit) > 0 {
			return true
		}
	}
	return false
}

func amountsOf(list string) map[string]resource.Quantity {
	amounts := map[string]resource.Quantity{}
	for entry := range strings.SplitSeq(list, ",") {
		name, text, _ := strings.Cut(entry, "=")
		if amount, err := resource.ParseQuantity(text); err == nil {
			amounts[name] = amount
		}
	}
	return amounts
}
