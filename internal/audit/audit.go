// Package audit tells who did what. It reads that off the records that a transaction changes, just before the commit,
// so no handler has code for it, and an entry exists if and only if its deed does.
package audit

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// The kinds of entry that are no definition's.
const (
	nodeKind      = "node"
	queueKind     = "queue"
	tokenKind     = "token"
	joinTokenKind = "join_token"
	keyKind       = "key"
	replicaKind   = "replica"
)

// Kinds lists all that an entry can be about.
func Kinds() []string {
	kinds := []string{nodeKind, queueKind, tokenKind, joinTokenKind, keyKind, replicaKind}
	for number, kind := range outlastv1.DefinitionKind_name {
		if number != 0 {
			kinds = append(kinds, kind)
		}
	}
	slices.Sort(kinds)
	return kinds
}

// Witness is a journal.Witness. It looks only at what public calls and triggers write: the rest follows from that.
func Witness(ctx context.Context, tx *journal.Tx) []*outlastv1.AuditEntry {
	method := rpc.Method(ctx)
	if !strings.HasPrefix(method, "/outlast.v1.") {
		if service, _ := tx.Author(); service != string(cluster.Triggers) {
			return nil
		}
		return jobEntries(tx)
	}
	return entriesOf(tx, method, rpc.Caller(ctx))
}

func entriesOf(tx *journal.Tx, method, caller string) []*outlastv1.AuditEntry {
	entries := slices.Concat(jobEntries(tx), definitionEntries(tx), scheduleEntries(tx), nodeEntries(tx), installationEntries(tx, method),
		passwordEntries(tx), tokenEntries(tx, method), joinTokenEntries(tx), oidcUserEntries(tx, method))
	if len(entries) == 0 && caller != "" && changesMuch(tx) {
		entries = append(entries, &outlastv1.AuditEntry{Action: outlastv1.AuditEntry_called, Detail: path.Base(method)})
	}
	for _, entry := range entries {
		entry.Actor = cmp.Or(entry.Actor, caller)
	}
	return entries
}

// incidental are the records that a call writes on its way, often in a transaction of their own.
var incidental = []string{record.Blobs.Kind(), record.Counters.Kind(), record.Guards.Kind(), record.LoginFailures.Kind()}

func changesMuch(tx *journal.Tx) bool {
	return slices.ContainsFunc(record.All(), func(table journal.Kind) bool { return !slices.Contains(incidental, table.Kind()) && table.Changes(tx) })
}

// details joins the parts that are not empty.
func details(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}
