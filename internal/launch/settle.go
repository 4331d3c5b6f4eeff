package launch

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/launch/internal/hosts"
	"github.com/outlast-run/outlast/internal/prompt"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	// defaultForks is Ansible's.
	defaultForks = 5
	unknownHosts = math.MaxInt32
)

// impactOf is the capacity that Ansible takes: a unit for each fork that has a host, and one for itself.
func impactOf(forks int32, hosts int) int32 {
	return min(cmp.Or(forks, defaultForks), int32(hosts)) + 1
}

// settle decides what depends on a job's inputs, once it has them all.
func (d draft) settle(ctx context.Context) error {
	j := d.job
	if key, isUpdate := job.Updates(j); isUpdate && job.Derived(key) {
		wanted, err := d.needOf(ctx, key)
		j.Fingerprint = wanted.fingerprint
		return err
	} else if isUpdate || len(d.spec.Inventories) == 0 {
		return nil
	}
	frozen, err := d.definitions.Decode(ctx, d.spec.Template)
	if err != nil {
		return err
	}
	known, err := d.knownHosts(ctx)
	if err != nil || known == nil {
		return err
	}
	dealt := &storev1.HostList{Names: known.Names()}
	if d.spec.SlicedHosts != nil {
		if err := d.blobs.Read(ctx, d.spec.SlicedHosts, dealt); err != nil {
			return err
		}
	}
	if j.Kind == outlastv1.JobKind_workflow_job {
		j.SliceCount = max(min(j.SliceCount, int32(len(dealt.Names))), 1)
		return nil
	}

	template := prompt.Apply(frozen.GetJobTemplate(), d.spec.Prompts)
	targets := known.Reach(template.Limit)
	if j.SliceNumber > 0 {
		targets = hosts.Common(targets, hosts.Slice(dealt.Names, j.SliceNumber, j.SliceCount))
	}
	if d.spec.OnlyHosts != nil {
		only := &storev1.HostList{}
		if err := d.blobs.Read(ctx, d.spec.OnlyHosts, only); err != nil {
			return err
		}
		targets = hosts.Common(targets, only.Names)
	}
	j.Impact = cmp.Or(template.Impact, impactOf(template.Forks, len(targets)))
	if template.LockHosts {
		j.LockedHosts, err = d.putHosts(ctx, targets)
	}
	return err
}

// knownHosts returns nil if some part of the job's inventory has not been listed. The job is then asked
// to list it, for the sake of those that follow.
func (d draft) knownHosts(ctx context.Context) (*hosts.Inventory, error) {
	frozen, err := InventoryOf(ctx, d.definitions, d.job, d.spec)
	if err != nil {
		return nil, err
	}
	own := frozen.frozen[0].GetInventory()
	var listed []*storev1.Fetched
	for _, source := range own.Sources {
		listed = append(listed, frozen.fetched(d.job.Inventory, source.Name))
	}
	if derived := frozen.fetched(d.job.Inventory, ""); derived != nil {
		listed = append(listed, derived)
	} else if hasOwnPart(own) {
		key := record.InputKey{Ref: d.ref(inventory, d.job.Inventory)}
		wanted, err := d.needOf(ctx, key)
		// Only the impact rests on this, so the transaction need not expect it.
		checkout, _ := Latest(d.journal, key)
		if checkout.GetFetched() == nil || !bytes.Equal(checkout.Fingerprint, wanted.fingerprint) {
			if len(own.Sources) == 0 {
				d.job.Fingerprint = wanted.fingerprint
			}
			return nil, err
		}
		listed = append(listed, checkout.Fetched)
	}

	parts := make([]*storev1.HostGroups, len(listed))
	for i, fetched := range listed {
		parts[i] = &storev1.HostGroups{}
		if err := d.blobs.Read(ctx, fetched.GetHosts(), parts[i]); err != nil {
			return nil, err
		}
	}
	return hosts.New(parts...), nil
}

func (d draft) restrictTo(ctx context.Context, names []string) (err error) {
	if len(names) > 0 {
		d.spec.OnlyHosts, err = d.putHosts(ctx, slices.Sorted(slices.Values(names)))
	}
	return err
}

func (d draft) putHosts(ctx context.Context, sorted []string) (*storev1.Content, error) {
	data, err := proto.Marshal(&storev1.HostList{Names: sorted})
	if err != nil {
		return nil, err
	}
	return d.blobs.Put(ctx, d.tx, data)
}
