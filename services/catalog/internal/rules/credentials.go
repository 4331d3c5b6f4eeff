package rules

import (
	"maps"
	"slices"
	"strings"

	"github.com/outlast-run/outlast/internal/credential"
	"github.com/outlast-run/outlast/internal/outbound"
	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const credentialType = outlastv1.DefinitionKind_credential_type

// addCredential takes nil.
func (r *referrer) addCredential(c *outlastv1.Credential) {
	if c == nil {
		return
	}
	if credential.BuiltIn(c.CredentialType) == nil {
		r.add("credential_type", credentialType, c.CredentialType)
	}
	for _, id := range slices.Sorted(maps.Keys(c.Inputs)) {
		r.add("inputs."+id+".lookup.credential", credentialKind, c.Inputs[id].GetLookup().GetCredential())
	}
}

func (d *draft) checkCredentialType(t *outlastv1.CredentialType) {
	if credential.IsBuiltIn(d.def) {
		d.fail("name", "is that of a built-in type, which cannot be changed; choose another name")
	}
	credential.SettleType(t, d.fail)
}

// checkCredentialAlone also spells a built-in type's name as that does.
func (d *draft) checkCredentialAlone(c *outlastv1.Credential) {
	if builtIn := credential.BuiltIn(c.GetCredentialType()); builtIn != nil {
		c.CredentialType = builtIn.Name
	} else if c.GetCredentialType() == "" {
		d.fail("credential_type", "missing; give one that `outlast get credential-type` lists, such as %s", credential.Machine)
	}
	for _, id := range slices.Sorted(maps.Keys(c.GetInputs())) {
		at := "inputs." + id + ".lookup"
		if lookup := c.Inputs[id].GetLookup(); lookup != nil && c.CredentialType == credential.Lookup {
			d.fail(at, "a credential that looks others up cannot be looked up itself; give the value")
		} else if lookup != nil {
			d.checkLookup(at+".", lookup)
		}
	}
}

func (d *draft) checkLookup(at string, lookup *outlastv1.Lookup) {
	if lookup.Credential == "" {
		d.fail(at+"credential", "missing; name one of the type %q", credential.Lookup)
	}
	if lookup.SecretKey == "" {
		d.fail(at+"secret_key", "missing; say which of the secret's keys to take")
	}
	isSlash := func(r rune) bool { return r == '/' }
	switch path := lookup.SecretBackend + "/" + lookup.SecretPath; {
	case strings.Trim(lookup.SecretPath, "/") == "" || len(strings.FieldsFunc(path, isSlash)) < 2:
		d.fail(at+"secret_path", "needs the engine's mount and the secret's name; give both, as in secret/ops/db")
	case len(path) > maxPath || strings.Contains("/"+path+"/", "/../") || strings.Contains("/"+path+"/", "/./"):
		d.fail(at+"secret_path", "has a part that is . or .., or is too long; give it as for `vault kv get`")
	}
}

// typeOf returns a credential's type as it will be after the apply, or nil if there is none.
func (p *Plan) typeOf(c *outlastv1.Credential) *outlastv1.Definition {
	if builtIn := credential.BuiltIn(c.CredentialType); builtIn != nil {
		return builtIn
	}
	return p.outline(keyOf(credentialType, "", c.CredentialType)).def
}

// checkCredential holds a credential that is applied against its type, which says which inputs are secrets.
func (p *Plan) checkCredential(d *draft) {
	c := d.def.GetCredential()
	if c == nil || p.typeOf(c) == nil {
		return
	}
	given, problems := slices.Collect(maps.Keys(c.Inputs)), p.problems.Len()
	credential.Settle(c, p.typeOf(c), &p.keyRounds, d.fail)
	if c.CredentialType == credential.Lookup && p.problems.Len() == problems {
		p.checkLookupServer(d, c.Inputs["url"].GetValue())
	}
	for _, id := range given {
		// One that was stored while its field was secret can still be kept.
		if value := c.Inputs[id]; value == nil || !credential.Field(p.typeOf(c), id).GetSecret() && value.GetValue() != secret.Hidden {
			d.inClear("inputs." + id)
		}
	}
}

// checkLookupServer is not for one that is stored, so that an admin can always cut a server off.
func (p *Plan) checkLookupServer(d *draft, url string) {
	target, err := outbound.ParseURL(url)
	if err == nil {
		err = p.allowedHosts().CheckURL(target)
	}
	if err != nil {
		d.fail("inputs.url", "%v", err)
	}
}

// checkStoredCredential is for one whose type the apply may change.
func (r crossCheck) checkStoredCredential(c *outlastv1.Credential) {
	now, causes := r.typeOf(c), []cause{{keyOf(credentialType, "", c.CredentialType), "inputs"}}
	if now == nil {
		return
	}
	credential.Check(c, now, func(field, format string, args ...any) { r.fail(field, causes, format, args...) })
	for _, id := range slices.Sorted(maps.Keys(c.Inputs)) {
		if credential.Field(now, id).GetSecret() && c.Inputs[id].Value != nil {
			r.fail("inputs."+id, causes, "is stored in the clear, and would now be a secret; apply that credential together with the type, best with a new value")
		}
	}
}
