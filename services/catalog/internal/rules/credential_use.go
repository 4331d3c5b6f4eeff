package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/outlast-run/outlast/internal/credential"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// checkCredentialUse holds each credential that a definition names against its place.
func (r crossCheck) checkCredentialUse(def *outlastv1.Definition) {
	r.usable("credential", def.GetProject().GetCredential(), credential.ForProject)
	r.checkImageCredential(def.GetInstanceGroup())
	r.checkCredentials("galaxy_credentials", def.GetOrganizationSettings().GetGalaxyCredentials(), credential.ForGalaxy)
	r.checkCredentials("credentials", def.GetJobTemplate().GetCredentials(), credential.ForJob)
	r.checkCredentials("credentials", def.GetSchedule().GetCredentials(), credential.ForJob)
	for i, source := range def.GetInventory().GetSources() {
		r.checkCredentials(fmt.Sprintf("sources[%d].credentials", i), source.GetCredentials(), credential.ForSource)
	}
	if c := def.GetCredential(); c != nil {
		r.checkLookupCredentials(c)
		if r.draft == nil {
			r.checkStoredCredential(c)
		}
	}
	for r.position, r.node = range def.GetWorkflowTemplate().GetNodes() {
		r.checkCredentials("credentials", r.node.GetCredentials(), credential.ForJob)
	}
}

// usable returns a credential that exists, and is of a type that serves. Otherwise it returns nil.
func (r crossCheck) usable(field, name string, use credential.Use) (Key, *outlastv1.Credential) {
	key, found := r.find(credentialKind, name)
	c := found.def.GetCredential()
	if c == nil {
		return key, nil
	}
	if err := use.Check(c); err != nil {
		r.fail(field, []cause{{key, "credential_type"}}, "%s %v", key, err)
		return key, nil
	}
	return key, c
}

func (r crossCheck) checkCredentials(field string, names []string, use credential.Use) {
	if len(names) > maxEntries {
		return // It has been refused for its length.
	}
	taken := map[credential.Slot]Key{}
	for i, name := range names {
		at := fmt.Sprintf("%s[%d]", field, i)
		switch key, c := r.usable(at, name, use); {
		case c == nil || use == credential.ForGalaxy:
		case slices.Index(names, name) < i:
			r.fail(at, nil, "%.80q is in the list twice; remove one", name)
		default:
			slot := credential.SlotOf(c)
			if other, ok := taken[slot]; ok {
				r.fail(at, []cause{{key, "credential_type"}, {other, "credential_type"}}, "%v", slot.Clash(other.Name, name))
			}
			taken[slot] = key
		}
	}
}

func (r crossCheck) checkImageCredential(group *outlastv1.InstanceGroup) {
	key, c := r.usable("image_credential", group.GetImageCredential(), credential.ForImage)
	if c == nil {
		return
	}
	switch {
	case group.Image == "":
		r.fail("image_credential", nil, "is for the group's `image`, and it has none; give one, or name the credential in a template's `credentials`")
	case !credential.ServesImage(c, group.Image):
		r.fail("image_credential", []cause{{key, "inputs.host"}}, "%s is not for the image's registry; give it `host: %s`, or begin `image` with its host",
			key, credential.RegistryOf(group.Image))
	}
}

func (r crossCheck) checkLookupCredentials(c *outlastv1.Credential) {
	for _, id := range slices.Sorted(maps.Keys(c.Inputs)) {
		at, lookup := "inputs."+id+".lookup.", c.Inputs[id].GetLookup()
		key, server := r.usable(at+"credential", lookup.GetCredential(), credential.ForLookup)
		if server != nil && lookup.SecretVersion != 0 && !strings.EqualFold(strings.TrimSpace(server.Inputs["api_version"].GetValue()), "v2") {
			r.fail(at+"secret_version", []cause{{key, "inputs.api_version"}}, "only version 2 of the engine keeps versions; give %s `api_version: v2`, or remove this", key)
		}
	}
}
