package audit

import (
	"cmp"

	"github.com/outlast-run/outlast/internal/account"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// passwordEntries leaves out a password that ends with a change to its user's definition, which has its own entry.
func passwordEntries(tx *journal.Tx) (entries []*outlastv1.AuditEntry) {
	for name, change := range record.Passwords.ChangedBy(tx) {
		if change.After != nil {
			entries = append(entries, &outlastv1.AuditEntry{Action: outlastv1.AuditEntry_changed_password, Kind: outlastv1.DefinitionKind_user.String(), Name: name})
		}
	}
	return entries
}

func tokenEntries(tx *journal.Tx, method string) (entries []*outlastv1.AuditEntry) {
	for _, change := range record.Tokens.ChangedBy(tx) {
		token := cmp.Or(change.After, change.Before)
		holder, _ := account.Ref(token.Name)
		entry := &outlastv1.AuditEntry{Kind: tokenKind, Name: token.Name, Organization: holder.Organization, Detail: details(token.Id, token.Description)}
		switch {
		case change.Before == nil && token.Login:
			entry.Action, entry.Actor = outlastv1.AuditEntry_logged_in, token.Name
		case change.Before == nil:
			entry.Action = outlastv1.AuditEntry_created
		case change.After != nil || method == outlastv1.AccountService_Login_FullMethodName || method == outlastv1.AccountService_CreateToken_FullMethodName:
			continue // Those two make room by dropping old tokens.
		case method == outlastv1.AccountService_Logout_FullMethodName:
			entry.Action = outlastv1.AuditEntry_logged_out
		default:
			entry.Action = outlastv1.AuditEntry_revoked
		}
		entries = append(entries, entry)
	}
	return entries
}

func joinTokenEntries(tx *journal.Tx) (entries []*outlastv1.AuditEntry) {
	for name, change := range record.JoinTokens.ChangedBy(tx) {
		if change.After == nil {
			continue // It expired long ago.
		}
		action := outlastv1.AuditEntry_created
		if change.After.Terms.GetRevoked() {
			action = outlastv1.AuditEntry_revoked
		}
		entries = append(entries, &outlastv1.AuditEntry{Action: action, Kind: joinTokenKind, Name: name})
	}
	return entries
}

func oidcUserEntries(tx *journal.Tx, method string) (entries []*outlastv1.AuditEntry) {
	if method == outlastv1.AccountService_Login_FullMethodName {
		return nil
	}
	for name, change := range record.OIDCUsers.ChangedBy(tx) {
		action := outlastv1.AuditEntry_enabled
		if change.After == nil {
			action = outlastv1.AuditEntry_deleted
		} else if change.After.Disabled {
			action = outlastv1.AuditEntry_disabled
		}
		entries = append(entries, &outlastv1.AuditEntry{Action: action, Kind: outlastv1.DefinitionKind_user.String(), Name: name})
	}
	return entries
}
