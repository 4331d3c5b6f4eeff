package awximport

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/outlast-run/outlast/internal/credential"
	"github.com/outlast-run/outlast/internal/outbound"
	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	automationPlatform = "Red Hat Ansible Automation Platform"
	kubernetesToken    = "OpenShift or Kubernetes API Bearer Token"
)

// builtInKinds has AWX's `kind` for each built-in type, unless that is cloud. A type of one's own may have the same name.
var builtInKinds = map[string]string{
	credential.Machine: "ssh", credential.SourceControl: "scm", credential.Vault: "vault", credential.Registry: "registry",
	credential.Galaxy: "galaxy", credential.Lookup: "external", "Network": "net", kubernetesToken: "kubernetes",
	"GitHub Personal Access Token": "token", "GitLab Personal Access Token": "token",
}

// builtInType returns Outlast's own type for one of AWX's own, or nil.
func builtInType(k key) *outlastv1.Definition {
	if k.name == "Ansible Tower" {
		k.name = automationPlatform
	}
	if def := credential.BuiltIn(k.name); def.GetName() == k.name && (k.within == "" || k.within == cmp.Or(builtInKinds[k.name], "cloud")) {
		return def
	}
	return nil
}

// canBeCustom is false for the kinds that only AWX's own types have.
func canBeCustom(k key) bool { return slices.Contains([]string{"", "cloud", "net"}, k.within) }

func (d *draft) credentialType() {
	if d.skip("kind"); !canBeCustom(d.entry.key) {
		d.refuse(absentType, "")
		return
	}
	inputs, injectors := d.object("inputs"), d.object("injectors")
	t := &outlastv1.CredentialType{Inputs: &outlastv1.CredentialInputs{Required: inputs.texts("required")}}
	for _, f := range inputs.objects("fields") {
		field := &outlastv1.CredentialField{Choices: f.texts("choices")}
		f.copyTo(field, "id", "label", "type", "secret", "multiline", "help_text", "format")
		if !field.Secret {
			f.copyTo(field, "default")
		}
		if field.Type == outlastv1.CredentialField_string {
			field.Type = 0
		}
		t.Inputs.Fields = append(t.Inputs.Fields, field)
	}
	t.Injectors = &outlastv1.CredentialInjectors{
		Env: textMap(injectors.object("env")), File: textMap(injectors.object("file")), ExtraVars: injectors.variables("extra_vars").Text(),
	}
	d.def.Spec = &outlastv1.Definition_CredentialType{CredentialType: t}
}

func textMap(f *fields) map[string]string {
	texts := map[string]string{}
	for _, name := range f.remaining() {
		texts[name] = f.text(name)
	}
	return texts
}

func (d *draft) credential() {
	ref := cmp.Or(d.reference("credential_type"), d.entry.head.Key.CredentialType)
	credentialType := builtInType(ref.as(credentialTypeKind))
	switch {
	case credentialType != nil:
	case !canBeCustom(ref.as(credentialTypeKind)):
		d.refuse(absentType, "%s", ref.name())
	case ref == nil:
		d.refuse(incomplete, "it has no credential_type")
	default:
		credentialType = d.need(ref, credentialTypeKind)
	}
	if credentialType == nil {
		return
	}
	c := &outlastv1.Credential{CredentialType: credentialType.Name, Inputs: map[string]*outlastv1.Value{}}
	d.def.Spec = &outlastv1.Definition_Credential{Credential: c}
	given, form := d.object("inputs"), credentialType.GetCredentialType().GetInputs()
	for _, field := range form.GetFields() {
		if value := d.input(given, field, slices.Contains(form.Required, field.Id)); value != nil {
			c.Inputs[field.Id] = value
		}
	}
	switch c.CredentialType {
	case credential.Lookup:
		d.allow(c.Inputs["url"].GetValue())
	case automationPlatform:
		if c.Inputs["verify_ssl"] == nil {
			d.note(certificatesChecked, "")
		}
	case kubernetesToken:
		if c.Inputs["verify_ssl"].GetValue() != "false" && c.Inputs["ssl_ca_cert"] == nil {
			d.note(certificatesChecked, "")
		}
	}
	for _, owner := range []kind{userKind, teamKind} {
		if ref := d.reference(string(owner)); ref != nil {
			ref.Type = owner
			d.grants = append(d.grants, grant{holder: ref, role: "Use", on: d.entry.head.Key})
		}
	}
}

// input returns nil for one that is not given.
func (d *draft) input(given *fields, field *outlastv1.CredentialField, required bool) *outlastv1.Value {
	listed := given.has(field.Id)
	switch text := given.text(field.Id); {
	case text == "ASK" && field.Secret:
		d.note(askedAtLaunch, "%s", field.Id)
		return d.secret(field.Id, "", field.Id)
	case text == secret.Hidden, text != "" && field.Secret, text == "" && required && field.Default == "":
		return d.secret(field.Id, text, field.Id)
	case text == "" && listed && field.Secret && !d.marksSecrets:
		d.note(blankSecret, "%s", field.Id)
		return d.secret(field.Id, "", field.Id)
	case text == "":
		return nil
	default:
		return &outlastv1.Value{Value: &text}
	}
}

// allow adds a URL's host to the allowed ones. The rules refuse a URL that has none.
func (d *draft) allow(url string) {
	if target, err := outbound.ParseURL(url); err == nil {
		d.hosts = append(d.hosts, target.Hostname())
	}
}

// publicGalaxy is the credential that AWX makes for itself, and so does not export.
var publicGalaxy = key{kind: credentialKind, name: "Ansible Galaxy", within: credential.Galaxy}

// addPublicGalaxy lets organizations refer to that. It is in no list, so it is written only where it is used.
func (c *converter) addPublicGalaxy() {
	if len(c.byKey[publicGalaxy]) == 0 {
		ref := &naturalKey{Type: credentialKind, Name: word(publicGalaxy.name), CredentialType: &naturalKey{Name: credential.Galaxy}}
		raw := json.RawMessage(`{"inputs": {"url": "https://galaxy.ansible.com/"}}`)
		c.byKey[publicGalaxy] = []*entry{{key: publicGalaxy, homeName: publicGalaxy.name, raw: raw, head: head{Key: ref}, drafts: map[string]*draft{}}}
	}
}
