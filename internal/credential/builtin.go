// Package credential holds the rules of credentials: which types there are, what their inputs may be, where each
// may be used, and what a job gets from it. It does no I/O.
package credential

import (
	_ "embed"
	"strings"
	"sync"

	"github.com/outlast-run/outlast/internal/manifest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// The built-in types that Outlast itself acts on. All others only have injectors.
const (
	Machine       = "Machine"
	SourceControl = "Source Control"
	Vault         = "Vault"
	Registry      = "Container Registry"
	Galaxy        = "Ansible Galaxy/Automation Hub API Token"
	Lookup        = "HashiCorp Vault Secret Lookup"
	network       = "Network"
)

//go:embed builtin.yaml
var builtInManifest string

// builtIn is read when it is first needed, as this binary is also each job's supervisor.
var builtIn = sync.OnceValue(func() []*outlastv1.Definition {
	bundle, err := manifest.Read([]string{"-"}, strings.NewReader(builtInManifest))
	if err != nil {
		panic(err)
	}
	return bundle.Definitions()
})

// BuiltIn returns the built-in type that has a name, in any letter case, or nil. It must not be changed.
func BuiltIn(name string) *outlastv1.Definition {
	for _, def := range builtIn() {
		if strings.EqualFold(def.Name, name) {
			return def
		}
	}
	return nil
}

// IsBuiltIn reports whether a definition has the kind and the name of a built-in type.
func IsBuiltIn(def *outlastv1.Definition) bool {
	return def.GetCredentialType() != nil && BuiltIn(def.Name) != nil
}

// BuiltInNames lists the built-in types.
func BuiltInNames() (names []string) {
	for _, def := range builtIn() {
		names = append(names, def.Name)
	}
	return names
}
