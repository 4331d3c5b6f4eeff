package credential

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A Use is a place where a credential can be named.
type Use int

// The uses.
const (
	ForJob Use = iota
	ForSource
	ForProject
	ForGalaxy
	ForImage
	ForLookup
)

// onlyType is set for the uses that take one type.
var onlyType = [...]string{ForProject: SourceControl, ForGalaxy: Galaxy, ForImage: Registry, ForLookup: Lookup}

// Check returns an error, to follow a credential's name, if its type does not serve.
func (u Use) Check(c *outlastv1.Credential) error {
	var place string
	switch has := c.GetCredentialType(); {
	case onlyType[u] == has:
		return nil
	case onlyType[u] != "":
		return fmt.Errorf("is of the type %.80q; name one of the type %q", has, onlyType[u])
	case has == SourceControl:
		place = "a project's `credential`"
	case has == Galaxy:
		place = "an organization's `galaxy_credentials`"
	case has == Lookup:
		place = "the `lookup` of another credential's input"
	case u == ForSource && (has == Machine || has == Registry):
		place = "a job template's `credentials`"
	default:
		return nil
	}
	return fmt.Errorf("is of the type %q, which does nothing here; name it in %s", c.CredentialType, place)
}

// BearsOnInventory reports whether Ansible may need a job's credential to read the job's inventory.
func BearsOnInventory(c *outlastv1.Credential) bool { return ForSource.Check(c) == nil }

// A Slot is what a job has at most one credential for.
type Slot struct{ credentialType, field, value string }

// slotField returns the id of the field that tells a job's credentials of one type apart, if there is one.
func slotField(credentialType string) string {
	switch credentialType {
	case Vault:
		return "vault_id"
	case Registry:
		return "host"
	}
	return ""
}

// SlotOf takes a credential in its stored form.
func SlotOf(c *outlastv1.Credential) Slot {
	slot := Slot{credentialType: c.GetCredentialType(), field: slotField(c.GetCredentialType())}
	switch given := strings.TrimSpace(c.GetInputs()[slot.field].GetValue()); slot.credentialType {
	case Vault:
		// Ansible's name for the password that has no id.
		slot.value = cmp.Or(given, "default")
	case Registry:
		slot.value = RegistryHost(cmp.Or(given, Field(BuiltIn(Registry), slot.field).GetDefault()))
	}
	return slot
}

// Clash is the error for two credentials of one job that have the slot.
func (s Slot) Clash(first, second string) error {
	both := fmt.Sprintf("the credentials %.80q and %.80q are both of the type %.80q", first, second, s.credentialType)
	if s.field == "" {
		return fmt.Errorf("%s, and a job takes one of each; remove one", both)
	}
	return fmt.Errorf("%s with the %s %.80q; remove one, or give it another %[2]s", both, s.field, s.value)
}

// DockerHub is the one of its hosts that stands for all.
const DockerHub = "docker.io"

var otherHubHosts = []string{"index.docker.io", "registry-1.docker.io", "registry.hub.docker.com"}

// ServesImage reports whether a registry's credential is for an image's registry.
func ServesImage(c *outlastv1.Credential, image string) bool {
	return SlotOf(c).value == RegistryOf(image)
}

// RegistryOf returns the RegistryHost of an image. A first part that is no host is a user's name at Docker Hub.
func RegistryOf(image string) string {
	if first, _, hasPath := strings.Cut(image, "/"); hasPath && (strings.ContainsAny(first, ".:") || first == "localhost") {
		return RegistryHost(first)
	}
	return DockerHub
}

// RegistryHost returns the one spelling of a registry's host. It takes a URL too, as AWX asks for one.
func RegistryHost(given string) string {
	if _, rest, hasScheme := strings.Cut(given, "://"); hasScheme {
		given = rest
	}
	host, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(given)), "/")
	if slices.Contains(otherHubHosts, host) {
		return DockerHub
	}
	return host
}

// Field returns one of a type's fields by its id, or nil.
func Field(credentialType *outlastv1.Definition, id string) *outlastv1.CredentialField {
	fields := credentialType.GetCredentialType().GetInputs().GetFields()
	if i := slices.IndexFunc(fields, func(field *outlastv1.CredentialField) bool { return field.GetId() == id }); i >= 0 {
		return fields[i]
	}
	return nil
}
