package rules

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// CheckKept reviews the secrets, by path, that a definition keeps from its stored version. Its others must be sealed by now.
//
// To keep one takes no knowledge of it. So it is not kept while its destination changes: that would hand it to
// whoever edits the definition.
func (p *Plan) CheckKept(def, old *outlastv1.Definition, kept map[string]*outlastv1.Value) {
	d, moved := p.applied[keyOf(def.Kind, def.Organization, def.Name)], newDestinations(def, old)
	for _, path := range slices.Sorted(maps.Keys(kept)) {
		if value := kept[path]; value.Sealed == nil {
			d.fail(path, "%s keeps a stored secret, and there is none; give its text, {file: PATH} or {env: NAME}", secret.Hidden)
		} else if field := moved[value]; field != "" {
			d.fail(path, "%s does not keep a secret while `%s` changes where it is sent; give its text, {file: PATH} or {env: NAME}", secret.Hidden, field)
		}
	}
}

// newDestinations returns the Values that would go somewhere else than before, each with the field that sends it there.
func newDestinations(def, old *outlastv1.Definition) map[*outlastv1.Value]string {
	moved := map[*outlastv1.Value]string{}
	move := func(field string, values map[string]*outlastv1.Value, others ...*outlastv1.Value) {
		for _, value := range slices.AppendSeq(others, maps.Values(values)) {
			moved[value] = field
		}
	}
	switch spec := def.Spec.(type) {
	case *outlastv1.Definition_Credential:
		move(changedAddress(spec.Credential, old.GetCredential()), spec.Credential.GetInputs())
	case *outlastv1.Definition_NotificationTemplate:
		to := spec.NotificationTemplate.GetNotificationConfiguration()
		move(changedTarget(spec.NotificationTemplate, old.GetNotificationTemplate()), to.GetHeaders(), to.GetPassword(), to.GetUrl())
	case *outlastv1.Definition_Installation:
		if provider := spec.Installation.GetLogin().GetOidc(); provider.GetIssuer() != old.GetInstallation().GetLogin().GetOidc().GetIssuer() {
			move("login.oidc.issuer", nil, provider.GetClientSecret())
		}
	case *outlastv1.Definition_Schedule:
		if !sameTemplate(spec.Schedule, old.GetSchedule()) {
			move("template", spec.Schedule.GetSurveyPasswords())
		}
	case *outlastv1.Definition_WorkflowTemplate:
		before := map[string]*outlastv1.WorkflowTemplateNode{}
		for _, node := range old.GetWorkflowTemplate().GetNodes() {
			before[node.Id] = node
		}
		for i, node := range spec.WorkflowTemplate.GetNodes() {
			if !sameTemplate(node, before[node.Id]) {
				move(fmt.Sprintf("nodes[%d].template", i), node.SurveyPasswords)
			}
		}
	}
	return moved
}

func sameTemplate(a, b launcher) bool {
	return a.GetTemplate() == b.GetTemplate() && a.GetTemplateKind() == b.GetTemplateKind()
}

// A type does not say which of its inputs is an address, so that is told by the id.
var addressInput = regexp.MustCompile(`(^|_)(url|uri|host|hostname|server|endpoint|address)(_|$)`)

func changedAddress(now, before *outlastv1.Credential) string {
	if now.GetCredentialType() != before.GetCredentialType() {
		return "credential_type"
	}
	for _, id := range slices.Concat(slices.Sorted(maps.Keys(now.GetInputs())), slices.Sorted(maps.Keys(before.GetInputs()))) {
		if addressInput.MatchString(strings.ToLower(id)) && !proto.Equal(now.GetInputs()[id], before.GetInputs()[id]) {
			return "inputs." + id
		}
	}
	return ""
}

func changedTarget(now, before *outlastv1.NotificationTemplate) string {
	switch to, was := now.GetNotificationConfiguration(), before.GetNotificationConfiguration(); {
	case now.GetNotificationType() != before.GetNotificationType():
		return "notification_type"
	case !proto.Equal(to.GetUrl(), was.GetUrl()):
		return "url"
	case to.GetHost() != was.GetHost():
		return "host"
	case to.GetPort() != was.GetPort():
		return "port"
	case to.GetUseTls() != was.GetUseTls():
		return "use_tls"
	case to.GetUseSsl() != was.GetUseSsl():
		return "use_ssl"
	case !proto.Equal(to.GetCacert(), was.GetCacert()):
		return "cacert"
	case to.GetDisableSslVerification() != was.GetDisableSslVerification():
		return "disable_ssl_verification"
	}
	return ""
}
