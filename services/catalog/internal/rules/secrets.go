package rules

import (
	"iter"

	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const maxValue = 1 << 20

// checkSecrets takes every Value for a secret, until a later rule calls inClear.
func (d *draft) checkSecrets() {
	d.secrets = map[string]*outlastv1.Value{}
	for path, value := range secret.Values(d.def) {
		switch {
		case value.Sealed != nil:
			d.fail(path+".sealed", "only Outlast writes this; give the value, or %s to keep what is stored", secret.Hidden)
		case value.File != "" || value.Env != "":
			d.fail(path, "only `outlast apply` reads a file or a variable; send the value itself")
		case value.Lookup != nil && (value.Value != nil || d.def.GetCredential() == nil):
			d.fail(path+".lookup", "only a credential's input can be looked up, and then has no value; give one of the two")
		case len(value.GetValue()) > maxValue:
			d.fail(path, "is past the limit of 1 MiB; give only the secret")
		case value.Value != nil:
			d.secrets[path] = value
		case value.Lookup == nil:
			d.fail(path, "is empty; give its text, {file: PATH} or {env: NAME}")
		}
	}
}

// inClear says that the Value at a path is no secret.
func (d *draft) inClear(path string) {
	if d.secrets[path].GetValue() == secret.Hidden {
		d.fail(path, "%s keeps a stored secret, and this is no secret; give its text", secret.Hidden)
	}
	delete(d.secrets, path)
}

// Secrets yields each definition that has any, with them by their paths. They must be sealed before Result is stored.
// A plan that already has a problem yields none.
func (p *Plan) Secrets() iter.Seq2[*outlastv1.Definition, map[string]*outlastv1.Value] {
	sound := p.problems.Len() == 0
	return func(yield func(*outlastv1.Definition, map[string]*outlastv1.Value) bool) {
		for _, d := range p.drafts {
			if sound && len(d.secrets) > 0 && !yield(d.def, d.secrets) {
				return
			}
		}
	}
}
