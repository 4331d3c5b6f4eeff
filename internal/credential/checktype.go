package credential

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	maxTypeBytes = 256 << 10
	maxFields    = 100
)

var (
	// reservedIDs mean something else in a template.
	reservedIDs = []string{"tower", "awx", "omit", "true", "false", "none", "True", "False", "None", "and", "or", "not", "if", "else", "in", "is"}

	// A job's programs are found and loaded by these, or Outlast sets them.
	reservedVariables = []string{"PATH", "PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "TMPDIR", "PWD", "SSH_AUTH_SOCK"}
	reservedPrefixes  = []string{"OUTLAST_", "LD_", "ANSIBLE_"}
)

func isIdentifier(name string) bool {
	const letters, digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_", "0123456789"
	return name != "" && len(name) <= 128 && strings.Trim(name, letters+digits) == "" && !strings.Contains(digits, name[:1])
}

const identifierRemedy = "use up to 128 letters, digits and _, with no digit first"

// SettleType checks a type that is applied, and tidies its defaults.
func SettleType(t *outlastv1.CredentialType, fail Fail) {
	fields := t.GetInputs().GetFields()
	if proto.Size(t) > maxTypeBytes || len(fields) > maxFields {
		fail("inputs", "a type has at most %d fields, and takes at most 256 KiB with its injectors; make it two types", maxFields)
		return
	}
	ids := fieldIDs(t.GetInputs())
	for i, field := range fields {
		at := fmt.Sprintf("inputs.fields[%d].", i)
		switch id := field.GetId(); {
		case !isIdentifier(id):
			fail(at+"id", "%.80q cannot be a name in a template; "+identifierRemedy, id)
		case slices.Contains(reservedIDs, id):
			fail(at+"id", "%q means something else in a template; choose another id", id)
		case slices.Index(ids, id) < i:
			fail(at+"id", "%q is in the list twice; remove or rename one", id)
		}
		settleField(at, field, fail)
	}
	for i, id := range t.GetInputs().GetRequired() {
		if !slices.Contains(ids, id) {
			fail(fmt.Sprintf("inputs.required[%d]", i), "there is no field %.80q; give the id of one", id)
		}
	}
	checkInjectorNames(t.GetInjectors(), fail)
	// A template is parsed whole, so to render it without inputs finds every fault of its own.
	inject(t, nil, func(label string) string { return label }, fail)
}

func settleField(at string, field *outlastv1.CredentialField, fail Fail) {
	if field.GetType() == outlastv1.CredentialField_boolean && (field.Secret || field.Multiline || field.Format != 0 || len(field.Choices) > 0) {
		fail(at+"type", "a boolean has no secret, multiline, format or choices; remove those, or make it a string")
	}
	if field.GetFormat() == outlastv1.CredentialField_ssh_private_key && !field.Secret {
		fail(at+"secret", "a private key would be stored and shown in the clear; add `secret: true`")
	}
	switch tidy, err := tidied(field, field.GetDefault()); {
	case field.GetDefault() == "":
	case field.Secret:
		fail(at+"default", "would be stored and shown in the clear, and the field is secret; give the value in each credential")
	case err != nil:
		fail(at+"default", "%v", err)
	default:
		field.Default = tidy
	}
}

func checkInjectorNames(injectors *outlastv1.CredentialInjectors, fail Fail) {
	for _, name := range slices.Sorted(maps.Keys(injectors.GetEnv())) {
		prefixed := slices.ContainsFunc(reservedPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		if !isIdentifier(name) {
			fail("injectors.env."+name, "is not the name of an environment variable; "+identifierRemedy)
		} else if slices.Contains(reservedVariables, name) || prefixed && !strings.HasPrefix(name, "ANSIBLE_NET_") {
			fail("injectors.env."+name, "would change how jobs are run, so no credential may set it; use another name, or `extra_vars` for a setting of Ansible")
		}
	}
	for _, key := range slices.Sorted(maps.Keys(injectors.GetFile())) {
		if label, labelled := strings.CutPrefix(key, "template."); key != "template" && (!labelled || !isIdentifier(label)) {
			fail("injectors.file."+key, "is neither `template` nor `template.NAME`; for NAME, "+identifierRemedy)
		}
	}
}
