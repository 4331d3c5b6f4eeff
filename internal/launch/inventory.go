package launch

import (
	"context"

	"github.com/outlast-run/outlast/internal/definition"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Inventory is a job's inventory, as it was frozen and pinned.
type Inventory struct {
	job *storev1.Job
	// frozen holds the inventory itself, and then those that it is constructed from.
	frozen []*outlastv1.Definition
}

// InventoryOf is for a job that has every input, except perhaps the derived one.
func InventoryOf(ctx context.Context, definitions *definition.Store, j *storev1.Job, spec *storev1.JobSpec) (Inventory, error) {
	found := Inventory{job: j}
	for _, body := range spec.GetInventories() {
		frozen, err := definitions.Decode(ctx, body)
		if err != nil {
			return found, err
		}
		found.frozen = append(found.frozen, frozen)
	}
	return found, nil
}

func (inv Inventory) constructed() bool { return len(inv.frozen) > 1 }

// Parts returns what a playbook reads.
func (inv Inventory) Parts() []*clusterv1.InventoryPart {
	switch {
	case len(inv.frozen) == 0:
		return nil
	case inv.constructed():
		return []*clusterv1.InventoryPart{inv.exported(inv.frozen[0].Name, "")}
	default:
		return inv.partsOf(inv.frozen[0])
	}
}

// Derivation returns the work that gives the derived input.
func (inv Inventory) Derivation() *clusterv1.InventoryUpdate {
	own := inv.frozen[0].GetInventory()
	if !inv.constructed() {
		return &clusterv1.InventoryUpdate{Inventory: inv.ownPart(own)}
	}
	update := &clusterv1.InventoryUpdate{Export: true, Construction: &clusterv1.Construction{SourceVars: own.SourceVars, Limit: own.Limit}}
	for _, input := range inv.frozen[1:] {
		update.Inventory = append(update.Inventory, inv.partsOf(input)...)
	}
	return update
}

func (inv Inventory) partsOf(frozen *outlastv1.Definition) (parts []*clusterv1.InventoryPart) {
	for _, source := range frozen.GetInventory().Sources {
		parts = append(parts, inv.exported(frozen.Name, source.Name))
	}
	return append(parts, inv.ownPart(frozen.GetInventory())...)
}

func (inv Inventory) exported(name, source string) *clusterv1.InventoryPart {
	return &clusterv1.InventoryPart{Archive: inv.fetched(name, source).GetArchive(), Path: "."}
}

func (inv Inventory) fetched(name, source string) *storev1.Fetched {
	for _, input := range inv.job.Inputs {
		if input.Kind == inventory && input.Name == name && input.Part == source {
			return input.Fetched
		}
	}
	return nil
}

func hasOwnPart(frozen *outlastv1.Inventory) bool {
	return frozen.GetContent() != "" || frozen.GetPath() != "" || frozen.GetArchive() != ""
}

func (inv Inventory) ownPart(frozen *outlastv1.Inventory) []*clusterv1.InventoryPart {
	switch {
	case !hasOwnPart(frozen):
		return nil
	case frozen.Project != "":
		return []*clusterv1.InventoryPart{{Archive: ProjectArchive(inv.job, frozen.Project), Path: frozen.Path}}
	default:
		return []*clusterv1.InventoryPart{{Content: frozen.Content, Archive: frozen.Archive, Path: frozen.ArchiveEntry}}
	}
}

// ProjectArchive returns the digest of a project that a job is pinned to, or "" if it has no such input.
func ProjectArchive(j *storev1.Job, name string) string {
	for _, input := range j.Inputs {
		if input.Kind == project && input.Name == name {
			return input.Fetched.GetArchive()
		}
	}
	return ""
}

// SourceOf returns a source of an inventory by its name, or nil.
func SourceOf(frozen *outlastv1.Inventory, name string) *outlastv1.InventorySource {
	for _, source := range frozen.GetSources() {
		if source.Name == name {
			return source
		}
	}
	return nil
}
