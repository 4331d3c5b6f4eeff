package access

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/outlast-run/outlast/internal/account"
	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A Directory keeps a Roster of the journal's definitions, and the rights that it has given, until one of those changes.
type Directory struct {
	journal     *journal.Journal
	definitions *definition.Store

	mu sync.Mutex
	// version is that of the catalog's guard when decoded was last compared with the journal.
	version journal.Position
	decoded map[*storev1.Definition]*outlastv1.Definition
	roster  *Roster
	known   map[string]knownRights
}

type knownRights struct {
	*Rights
	login *storev1.OIDCUser
}

// NewDirectory needs a process that keeps record.Definitions, record.Guards and record.OIDCUsers.
func NewDirectory(j *journal.Journal, definitions *definition.Store) *Directory {
	return &Directory{journal: j, definitions: definitions}
}

// Rights returns an account's, as far as this process has read the journal.
func (d *Directory) Rights(ctx context.Context, who string) (*Rights, error) {
	if who == account.Admin {
		return Superuser, nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.refresh(ctx); err != nil {
		return nil, err
	}
	login := record.OIDCUsers.Get(d.journal, who)
	if known := d.known[who]; known.Rights != nil && known.login == login {
		return known.Rights, nil
	}
	rights := d.roster.Rights(who, login.GetGroups())
	// A caller can ask about any name, so one that has no role takes no memory.
	if rights.SeesAll() || len(rights.held) > 0 {
		d.known[who] = knownRights{rights, login}
	}
	return rights, nil
}

// Describe lists an account's teams and roles.
func (d *Directory) Describe(ctx context.Context, who string) (*outlastv1.Caller, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.refresh(ctx); err != nil {
		return nil, err
	}
	return d.roster.Describe(who, record.OIDCUsers.Get(d.journal, who).GetGroups()), nil
}

// AwaitLoss returns when an account has lost any of some rights, when that cannot be told, or when ctx ends.
func (d *Directory) AwaitLoss(ctx context.Context, who string, had *Rights) {
	for ctx.Err() == nil {
		tx := d.journal.Begin()
		record.Guards.Get(tx, definition.Guard)
		record.OIDCUsers.Get(tx, who)
		if has, err := d.Rights(ctx, who); err != nil || has != had && !has.Covers(had) {
			return
		}
		tx.AwaitChange(ctx, nil)
	}
}

func (d *Directory) refresh(ctx context.Context) (err error) {
	version := record.Guards.Version(d.journal, definition.Guard)
	if d.roster != nil && version == d.version {
		return nil
	}
	decoded := make(map[*storev1.Definition]*outlastv1.Definition, len(d.decoded))
	for ref, stored := range record.Definitions.All(d.journal) {
		if !slices.Contains(rosterKinds, ref.Kind) {
			continue
		}
		if decoded[stored] = d.decoded[stored]; decoded[stored] == nil {
			if decoded[stored], err = d.definitions.Decode(ctx, stored.Body); err != nil {
				return err
			}
		}
	}
	if d.roster == nil || !maps.Equal(decoded, d.decoded) {
		d.roster, d.known = NewRoster(maps.Values(decoded)), map[string]knownRights{}
	}
	d.version, d.decoded = version, decoded
	return nil
}
