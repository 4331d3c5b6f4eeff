// Package account names those who call with a token: users, service accounts and people who log in through OIDC.
// No name can be of two of these kinds, as a user's has neither a slash nor a colon.
package account

import (
	"fmt"
	"strings"

	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Admin is the user for whom the admin token stands: a superuser, with or without a definition.
const Admin = "admin"

// MaxNameBytes bounds the name of a user, and that of a service account within its organization.
const MaxNameBytes = 150

const oidcPrefix = "oidc:"

// Name returns that under which a User or a ServiceAccount acts, and "" for any other definition.
func Name(ref record.Ref) string {
	switch ref.Kind {
	case outlastv1.DefinitionKind_user:
		return ref.Name
	case outlastv1.DefinitionKind_service_account:
		return ref.Organization + "/" + ref.Name
	default:
		return ""
	}
}

// Ref names the definition that an account has, if it is not an OIDC user.
func Ref(name string) (ref record.Ref, defined bool) {
	if slash := strings.LastIndexByte(name, '/'); slash >= 0 {
		return record.Ref{Kind: outlastv1.DefinitionKind_service_account, Organization: name[:slash], Name: name[slash+1:]}, true
	}
	if strings.HasPrefix(name, oidcPrefix) {
		return record.Ref{}, false
	}
	return definition.RefTo(outlastv1.DefinitionKind_user, "", name), true
}

// IsOIDC reports whether an account is a key of record.OIDCUsers.
func IsOIDC(name string) bool {
	_, defined := Ref(name)
	return !defined
}

// OfOIDC returns the account's name for what a provider calls someone.
func OfOIDC(username string) string { return oidcPrefix + Plain(username) }

// Plain writes a name in lower case, and any byte that could pass for another, or for none, as in a URL.
func Plain(name string) string {
	var plain strings.Builder
	for _, b := range []byte(name) {
		switch {
		case 'A' <= b && b <= 'Z':
			plain.WriteByte(b - 'A' + 'a')
		case 'a' <= b && b <= 'z', '0' <= b && b <= '9', strings.IndexByte("@.+-_", b) >= 0:
			plain.WriteByte(b)
		default:
			fmt.Fprintf(&plain, "%%%02x", b)
		}
	}
	return plain.String()
}
