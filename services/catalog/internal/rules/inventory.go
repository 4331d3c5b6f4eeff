package rules

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// maxContent is what one apply's manifests may take.
const maxContent = 16 << 20

func (d *draft) checkInventory(inv *outlastv1.Inventory) {
	constructed := len(inv.GetInputInventories()) > 0
	if constructed {
		d.forbid("", inv, "a constructed inventory takes all its hosts from its `input_inventories`", "content", "path", "project", "archive", "archive_entry", "sources")
		d.checkNames("input_inventories", inv.GetInputInventories())
		d.checkPlugin(inv.GetSourceVars())
	} else {
		d.forbid("", inv, "applies only to an inventory that is constructed from `input_inventories`", "source_vars", "limit")
		d.checkOwnHosts(inv)
		d.checkSources(inv.GetSources())
	}
	// Without updates of its own, it only confines jobs to the groups of their templates.
	if inv.GetPreventInstanceGroupFallback() && len(inv.GetInstanceGroups()) == 0 && (constructed || len(inv.GetSources()) > 0) {
		d.fail("prevent_instance_group_fallback", "leaves this inventory's updates no group to run in; give it instance_groups")
	}
}

func (d *draft) checkOwnHosts(inv *outlastv1.Inventory) {
	switch {
	case len(inv.GetContent()) > maxContent:
		d.fail("content", "is past the limit of %d MiB; put it in a file, and give that as `path`", maxContent>>20)
	case inv.GetContent() != "":
		d.forbid("", inv, "an inventory has either `content` or a `path`, and this one has `content`", "path", "project", "archive", "archive_entry")
	case inv.GetProject() != "":
		d.forbid("", inv, "an inventory is either uploaded or in a project, and this one has a `project`", "archive", "archive_entry")
		if inv.GetPath() == "" {
			d.fail("path", "missing; name the inventory's file or folder within the project")
		}
		d.checkInside("path", inv.GetPath(), "project")
	case inv.GetArchive() != "":
		inv.ArchiveEntry = cmp.Or(inv.GetArchiveEntry(), ".")
		d.checkInside("archive_entry", inv.GetArchiveEntry(), "archive")
	case inv.GetPath() != "":
		d.fail("path", notUploaded)
	case len(inv.GetSources()) > 0:
		d.forbid("", inv, "applies only to an uploaded `path`", "archive_entry")
	default:
		d.fail("content", "missing; give the inventory's text as `content`, its file or folder as `path`, or else `sources` or `input_inventories`")
	}
}

func (d *draft) checkSources(sources []*outlastv1.InventorySource) {
	if !d.checkCount("sources", len(sources)) {
		return
	}
	for i, source := range sources {
		at := fmt.Sprintf("sources[%d].", i)
		first := slices.IndexFunc(sources, func(other *outlastv1.InventorySource) bool { return other.GetName() == source.GetName() })
		if d.checkName(at+"name", source.GetName()) && first < i {
			d.fail(at+"name", "sources[%d] already has the name %.80q; give each source its own", first, source.GetName())
		}
		if source.GetSourceProject() == "" {
			d.fail(at+"source_project", "missing; name the Project that holds the source")
		}
		if source.GetSourcePath() == "" {
			d.fail(at+"source_path", "missing; name a file, script or folder within the project, or . for its top folder")
		}
		d.checkInside(at+"source_path", source.GetSourcePath(), "project")
		d.checkProcess(at, nil, source.GetEnv())
	}
}

// checkPlugin takes variables in their stored form.
func (d *draft) checkPlugin(sourceVars string) {
	set, _ := vars.Parse(sourceVars)
	var settings map[string]json.RawMessage
	if json.Unmarshal(set.JSON(), &settings) != nil {
		return
	}
	if plugin, given := settings["plugin"]; given && string(plugin) != `"constructed"` && string(plugin) != `"ansible.builtin.constructed"` {
		d.fail("source_vars", "`plugin` is %.80s, and can only be constructed; leave it out, or run that plugin as one of the `sources` of an input", string(plugin))
	}
}
