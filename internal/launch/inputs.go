package launch

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// need says which updates will do for an input.
type need struct {
	// uploaded is set for a project that has no updates.
	uploaded    *storev1.Fetched
	fingerprint []byte
	// expires says that an update serves only the jobs launched up to lifetime after its end.
	expires  bool
	lifetime time.Duration
	// from is the project of a source.
	from record.InputKey
}

// fingerprintOf is stored. Should it differ in another release, each input is only updated once more.
func fingerprintOf(values ...any) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", values))
	return sum[:16]
}

// needOf goes by the present definitions, except that a derived input is made from what the job has.
func (d draft) needOf(ctx context.Context, key record.InputKey) (need, error) {
	if job.Derived(key) {
		frozen, err := InventoryOf(ctx, d.definitions, d.job, d.spec)
		if err != nil {
			return need{}, err
		}
		derivation := frozen.Derivation()
		values := []any{derivation.Construction.GetSourceVars(), derivation.Construction.GetLimit(), derivation.Export}
		for _, part := range derivation.Inventory {
			values = append(values, part.Content, part.Archive, part.Path)
		}
		// With other credentials, a plugin finds other hosts.
		credentials, err := d.listingCredentials(ctx, d.spec.Credentials)
		for _, name := range credentials {
			values = append(values, name)
		}
		return need{fingerprint: fingerprintOf(values...)}, err
	}

	loaded, _, err := d.definitions.Load(ctx, d.tx, key.Ref)
	if err != nil {
		return need{}, err
	}
	if p := loaded.GetProject(); p != nil && p.ScmUrl == "" {
		return need{uploaded: &storev1.Fetched{Archive: p.Archive}, fingerprint: fingerprintOf(p.Archive)}, nil
	} else if p != nil {
		fingerprint := fingerprintOf(p.ScmUrl, cmp.Or(key.Part, p.ScmBranch), p.ScmRefspec, p.ScmTrackSubmodules)
		// Nothing else would ever fetch a branch that only a launch names.
		if key.Part != "" && !p.ScmUpdateOnLaunch {
			return need{fingerprint: fingerprint, expires: true}, nil
		}
		return need{fingerprint: fingerprint, expires: p.ScmUpdateOnLaunch, lifetime: seconds(p.ScmUpdateCacheTimeout)}, nil
	}

	source, err := mustHaveSource(loaded.GetInventory(), key)
	if err != nil {
		return need{}, err
	}
	from := record.InputKey{Ref: d.ref(project, source.SourceProject), Part: source.ScmBranch}
	read, err := d.needOf(ctx, from)
	// The project's own branch has one name among the pins. One that is refused is left to the update to tell of.
	from.Part, _ = d.branchOf(ctx, from.Name, from.Part)
	fingerprint := fingerprintOf(read.fingerprint, source.SourcePath, source.Env, source.Credentials)
	return need{fingerprint: fingerprint, expires: source.UpdateOnLaunch, lifetime: seconds(source.UpdateCacheTimeout), from: from}, err
}

func mustHaveSource(loaded *outlastv1.Inventory, key record.InputKey) (*outlastv1.InventorySource, error) {
	if source := SourceOf(loaded, key.Part); source != nil {
		return source, nil
	}
	return nil, status.Errorf(codes.NotFound, "%s has no source %.80q; `outlast get inventory` shows those that it has", definition.Describe(key.Ref), key.Part)
}

func seconds(count int32) time.Duration { return time.Duration(count) * time.Second }

// Latest returns how an input's latest update stands, and its job if that is still active. The
// checkout, which may be nil, must not be changed.
func Latest(from journal.Reader, key record.InputKey) (checkout *storev1.Checkout, active *storev1.Job) {
	if checkout = record.Checkouts.Get(from, key); checkout == nil || checkout.Ended != nil {
		return checkout, nil
	}
	update := record.Jobs.Get(from, checkout.UpdateId)
	if !job.Ended(update.GetStatus()) {
		return checkout, update
	}
	ended := proto.CloneOf(checkout)
	ended.Ended, ended.Fetched, ended.Fingerprint = update.Finished, update.Fetched, update.Fingerprint
	if ended.Fetched != nil && key.Kind == inventory {
		ended.MadeFrom = ProjectArchive(update, update.Project)
	}
	return ended, nil
}

// look returns what a job can have of an input now, if anything, or else an active update that will do.
func (d draft) look(ctx context.Context, key record.InputKey) (found *storev1.Input, active *storev1.Job, err error) {
	pins := d.pins(key)
	if pinned := pinOf(pins, key); pinned != nil {
		return pinned, nil, nil
	}
	wanted, err := d.needOf(ctx, key)
	if err != nil || wanted.uploaded != nil {
		return &storev1.Input{Fetched: wanted.uploaded}, nil, err
	}
	checkout, active := Latest(d.tx, key)
	if !d.readsTheRightRevision(wanted.from, checkout, active) {
		return nil, nil, nil
	}
	if after := pins.GetFetchedAfter().AsTime(); active != nil {
		if !bytes.Equal(active.Fingerprint, wanted.fingerprint) || active.CanceledBy != "" || active.Created.AsTime().Before(after) {
			active = nil
		}
		return nil, active, nil
	} else if checkout.GetFetched() == nil || !bytes.Equal(checkout.Fingerprint, wanted.fingerprint) || checkout.Ended.AsTime().Before(after) {
		return nil, nil, nil
	}
	expires := wanted.expires || job.Derived(key) && checkout.Fetched.Volatile
	if expires && checkout.Ended.AsTime().Add(wanted.lifetime).Before(d.job.Created.AsTime()) {
		return nil, nil, nil
	}
	return &storev1.Input{UpdateId: checkout.UpdateId, Fetched: checkout.Fetched}, nil, nil
}

// supply gives the job each input that is at hand, and settles the job once it has them all.
func (d draft) supply(ctx context.Context) error {
	for found := true; found; {
		found = false
		for _, input := range job.Awaited(d.job) {
			if input.UpdateId != 0 {
				continue
			}
			atHand, _, err := d.look(ctx, job.KeyOf(d.job, input))
			if err != nil {
				return err
			}
			if atHand != nil {
				input.UpdateId, found = atHand.UpdateId, true
				Give(d.tx, d.job, input, atHand.Fetched)
			}
		}
	}
	if job.AwaitsUpdates(d.job) {
		return nil
	}
	return d.settle(ctx)
}

func (l *Launcher) reopen(tx *journal.Tx, j *storev1.Job) draft {
	return draft{l, tx, j, record.Specs.Get(tx, j.Id)}
}

// Supply gives a pending job each input that is at hand. Once it has them all, its impact, slices and
// host locks are settled. The caller writes the job.
func (l *Launcher) Supply(ctx context.Context, tx *journal.Tx, j *storev1.Job) error {
	return l.reopen(tx, j).supply(ctx)
}

// ActiveUpdate returns an update under way that will do for an input that a job lacks, or nil.
func (l *Launcher) ActiveUpdate(ctx context.Context, tx *journal.Tx, j *storev1.Job, key record.InputKey) (*storev1.Job, error) {
	_, active, err := l.reopen(tx, j).look(ctx, key)
	return active, err
}
