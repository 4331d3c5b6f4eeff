package audit

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func nodeEntries(tx *journal.Tx) (entries []*outlastv1.AuditEntry) {
	add := func(action outlastv1.AuditEntry_Action, name, detail string) {
		entries = append(entries, &outlastv1.AuditEntry{Action: action, Kind: nodeKind, Name: name, Detail: detail})
	}
	for name, change := range record.Nodes.ChangedBy(tx) {
		switch drain := change.After.GetDrain(); {
		case change.After == nil:
			add(outlastv1.AuditEntry_forgot, name, "")
		case change.After.Reconfigs != change.Before.GetReconfigs():
			add(outlastv1.AuditEntry_reconfigured, name, "")
		case proto.Equal(drain, change.Before.GetDrain()):
		case drain == nil:
			add(outlastv1.AuditEntry_resumed, name, "")
		case drain.Deadline != nil:
			add(outlastv1.AuditEntry_drained, name, details("deadline "+drain.Deadline.AsTime().Format(time.RFC3339), drain.Explanation))
		default:
			add(outlastv1.AuditEntry_drained, name, drain.Explanation)
		}
	}
	for name, change := range record.Identities.ChangedBy(tx) {
		if change.After.GetRevoked() {
			add(outlastv1.AuditEntry_revoked, name, "")
		} else if change.After == nil && len(entries) == 0 { // It has enrolled, and never connected.
			add(outlastv1.AuditEntry_forgot, name, "")
		}
	}
	return entries
}

func installationEntries(tx *journal.Tx, method string) (entries []*outlastv1.AuditEntry) {
	for _, change := range record.Pauses.ChangedBy(tx) {
		action := outlastv1.AuditEntry_paused
		if change.After == nil {
			action = outlastv1.AuditEntry_resumed
		}
		entries = append(entries, &outlastv1.AuditEntry{Action: action, Kind: queueKind, Detail: change.After.GetReason()})
	}
	for service, change := range record.Leaders.ChangedBy(tx) {
		entries = append(entries, &outlastv1.AuditEntry{Action: outlastv1.AuditEntry_promoted, Kind: replicaKind, Name: change.After.GetReplica(), Detail: service})
	}
	// Whoever stores the first secret writes the keyring too.
	if method == outlastv1.KeyService_RotateKey_FullMethodName && record.Keyrings.Changes(tx) {
		entries = append(entries, &outlastv1.AuditEntry{Action: outlastv1.AuditEntry_rotated, Kind: keyKind})
	}
	return entries
}
