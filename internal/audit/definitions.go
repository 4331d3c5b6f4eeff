package audit

import (
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func definitionEntries(tx *journal.Tx) (entries []*outlastv1.AuditEntry) {
	for ref, change := range record.Definitions.ChangedBy(tx) {
		entry := &outlastv1.AuditEntry{Action: outlastv1.AuditEntry_applied, Kind: ref.Kind.String(), Name: ref.Name, Organization: ownerOf(ref)}
		switch {
		case change.After == nil:
			entry.Action = outlastv1.AuditEntry_deleted
		case change.Before == nil:
			entry.Detail = outlastv1.Applied_created.String()
		default:
			entry.Detail = outlastv1.Applied_updated.String()
		}
		entries = append(entries, entry)
	}
	return entries
}

// ownerOf returns the organization whose admins may know of a definition. The kinds that all organizations share have none.
func ownerOf(ref record.Ref) string {
	switch ref.Kind {
	case outlastv1.DefinitionKind_organization:
		return ref.Name
	case outlastv1.DefinitionKind_installation:
		return ""
	}
	return ref.Organization
}

func scheduleEntries(tx *journal.Tx) (entries []*outlastv1.AuditEntry) {
	for ref, change := range record.Timetables.ChangedBy(tx) {
		entry := &outlastv1.AuditEntry{Action: outlastv1.AuditEntry_enabled, Kind: ref.Kind.String(), Name: ref.Name, Organization: ref.Organization}
		if disabled := change.After.GetDisabled(); change.After == nil || proto.Equal(disabled, change.Before.GetDisabled()) {
			continue
		} else if disabled != nil {
			entry.Action, entry.Detail = outlastv1.AuditEntry_disabled, disabled.Reason
		}
		entries = append(entries, entry)
	}
	return entries
}
