package accounts

import (
	"bytes"

	"github.com/outlast-run/outlast/internal/account"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// FollowChange ends the tokens and the chosen password that a change to a definition leaves without ground. Both are nil
// if it is deleted.
func FollowChange(j *journal.Journal, tx *journal.Tx, ref record.Ref, old, def *outlastv1.Definition) {
	samePassword := bytes.Equal(old.GetUser().GetPassword().GetSealed(), def.GetUser().GetPassword().GetSealed())
	if name := account.Name(ref); name != "" && (def == nil || isDisabled(def) || !samePassword) {
		deleteTokens(j, tx, name)
	}
	if ref.Kind == outlastv1.DefinitionKind_user && (def == nil || !samePassword) && record.Passwords.Get(tx, ref.Name) != nil {
		record.Passwords.Delete(tx, ref.Name)
	}
	sameIssuer := old.GetInstallation().GetLogin().GetOidc().GetIssuer() == def.GetInstallation().GetLogin().GetOidc().GetIssuer()
	if ref.Kind == outlastv1.DefinitionKind_installation && (def == nil || !sameIssuer) {
		for name := range oidcUsers(j, tx) {
			deleteTokens(j, tx, name)
		}
	}
}
