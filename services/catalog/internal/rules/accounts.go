package rules

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/outlast-run/outlast/internal/account"
	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/catalog/internal/password"
	"github.com/outlast-run/outlast/services/catalog/internal/sso"
	"github.com/outlast-run/outlast/services/catalog/internal/throttle"
)

const maxLoginDays = 30

// actors are what Outlast calls its own parts where it says who did something, some with a space and a name after them.
var actors = []string{
	"outlast", "agent", "node", "pod", "join token", "restore", "schedule", "webhook",
	string(cluster.Gateway), string(cluster.Catalog), string(cluster.History), string(cluster.DependencyManager),
	string(cluster.TaskManager), string(cluster.WorkflowManager), string(cluster.Placement), string(cluster.EventIngest),
	string(cluster.Reaper), string(cluster.Triggers), string(cluster.Notifier),
}

func (d *draft) checkAccount() {
	switch spec := d.def.GetSpec().(type) {
	case *outlastv1.Definition_User:
		d.checkAccountName()
		d.checkUser(spec.User)
	case *outlastv1.Definition_ServiceAccount:
		d.checkAccountName()
		d.checkAccountOrganization()
	case *outlastv1.Definition_Installation:
		d.checkLogin(spec.Installation.GetLogin())
	}
}

func (d *draft) checkAccountName() {
	switch name, plain := d.def.Name, account.Plain(d.def.Name); {
	case len(name) > account.MaxNameBytes:
		d.fail("name", "takes %d bytes, and the limit for an account is %d; shorten it", len(name), account.MaxNameBytes)
	case strings.Contains(plain, "%") || strings.HasPrefix(name, "-"):
		d.fail("name", "%+.80q could pass for another account's; use only a to z, digits and @.+-_, and no - at the start", name)
	case plain != name:
		d.fail("name", "an account's name is in lower case, so that no two differ by case alone; write %s", plain)
	}
}

func (d *draft) checkAccountOrganization() {
	name := d.def.Organization
	passesForActor := slices.ContainsFunc(actors, func(actor string) bool { return strings.HasPrefix(strings.ToLower(name), actor+" ") })
	hidesSomething := strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) || name != strings.Join(strings.Fields(name), " ")
	if passesForActor || hidesSomething || strings.HasPrefix(strings.ToLower(name), account.OfOIDC("")) {
		d.fail("organization", "a service account acts as ORGANIZATION/NAME, and with %+.80q that could pass for someone else; rename the organization", name)
	}
}

func (d *draft) checkUser(user *outlastv1.User) {
	if slices.Contains(actors, d.def.Name) {
		d.fail("name", "%q is what Outlast calls a part of itself; choose another", d.def.Name)
	}
	if d.def.Name == account.Admin && user.GetDisabled() {
		d.fail("disabled", "%s is the way back in when all else fails; to stop it from logging in, leave out its password", account.Admin)
	}
	if given := user.GetPassword(); given != nil && given.Value != nil && *given.Value != secret.Hidden {
		if err := password.Check(*given.Value); err != nil {
			d.fail("password", "%v", err)
		}
	}
}

func (d *draft) checkLogin(login *outlastv1.LoginSettings) {
	if login.GetLifetime() > maxLoginDays*24*60*60 {
		d.fail("login.lifetime", "is more than %d days; shorten it, and give programs tokens of their own", maxLoginDays)
	}
	for i, proxy := range login.GetTrustedProxies() {
		if _, err := throttle.ParseProxy(proxy); err != nil {
			d.fail(fmt.Sprintf("login.trusted_proxies[%d]", i), "%v", err)
		}
	}
	provider := login.GetOidc()
	if provider == nil {
		return
	}
	if err := sso.CheckIssuer(provider.Issuer); err != nil {
		d.fail("login.oidc.issuer", "%v", err)
	}
	if strings.TrimSpace(provider.ClientId) == "" {
		d.fail("login.oidc.client_id", "missing; register Outlast with the provider, and give the id that it gets")
	}
	for i, scope := range provider.Scopes {
		if scope == "" || strings.ContainsAny(scope, " ,") {
			d.fail(fmt.Sprintf("login.oidc.scopes[%d]", i), "%.80q is not one word; write a list, such as [profile, email, groups]", scope)
		}
	}
}
