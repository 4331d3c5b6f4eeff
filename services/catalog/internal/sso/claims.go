package sso

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/account"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// These keep a person's record small. The first is the standard's.
const maxSubjectBytes, maxGroupsBytes = 255, 32 << 10

// Person is whom a provider vouches for.
type Person struct {
	Subject, Username string
	// Groups are in order, each once.
	Groups []string
}

// claims are some JSON objects, of which the first that has a claim counts.
type claims []json.RawMessage

// get takes a name as it is, since many are URLs, and only then as a path with dots.
func (c claims) get(name string) gjson.Result {
	for _, path := range []string{gjson.Escape(name), name} {
		for _, object := range c {
			if found := gjson.GetBytes(object, path); found.Type != gjson.Null {
				return found
			}
		}
	}
	return gjson.Result{}
}

func usernameClaim(settings *outlastv1.OIDCProvider) string {
	return cmp.Or(settings.UsernameClaim, "preferred_username")
}

func groupsClaim(settings *outlastv1.OIDCProvider) string {
	return cmp.Or(settings.GroupsClaim, "groups")
}

func (c claims) areEnough(settings *outlastv1.OIDCProvider) bool {
	return c.get(usernameClaim(settings)).Exists() && c.get(groupsClaim(settings)).Exists()
}

func (c claims) person(subject string, settings *outlastv1.OIDCProvider) (Person, error) {
	named, verified := c.get(usernameClaim(settings)), c.get("email_verified")
	p := Person{Subject: subject, Username: strings.TrimSpace(named.Str)}
	for _, group := range c.get(groupsClaim(settings)).Array() {
		if group.Type == gjson.String || group.Type == gjson.Number {
			p.Groups = append(p.Groups, strings.ToValidUTF8(group.String(), "\uFFFD"))
		}
	}
	slices.Sort(p.Groups)
	p.Groups = slices.Compact(p.Groups)
	allowed := len(settings.AllowedGroups) == 0 ||
		slices.ContainsFunc(p.Groups, func(group string) bool { return slices.Contains(settings.AllowedGroups, group) })

	switch {
	case subject == "" || len(subject) > maxSubjectBytes:
		return refuse("the OIDC provider's `sub` is empty, or has more than %d bytes; its admin must mend that", maxSubjectBytes)
	case p.Username == "" || len(p.Username) > account.MaxNameBytes:
		return refuse("the OIDC provider gave no name of up to %d bytes in the claim %.80q; a superuser must set login.oidc.username_claim, or scopes",
			account.MaxNameBytes, usernameClaim(settings))
	case usernameClaim(settings) == "email" && verified.Exists() && !verified.Bool():
		return refuse("the OIDC provider has not verified your e-mail address, which is your name here; verify it there")
	case len(strings.Join(p.Groups, ",")) > maxGroupsBytes:
		return refuse("your groups' names take more than %d KiB; have the OIDC provider send only those that Outlast needs", maxGroupsBytes>>10)
	case !allowed:
		return refuse("none of your %d groups in the claim %.80q is among login.oidc.allowed_groups; ask to join one that is", len(p.Groups), groupsClaim(settings))
	}
	return p, nil
}

func refuse(format string, args ...any) (Person, error) {
	return Person{}, status.Errorf(codes.PermissionDenied, format, args...)
}
