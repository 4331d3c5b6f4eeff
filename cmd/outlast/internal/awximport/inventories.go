package awximport

import (
	"cmp"
	"encoding/json"
	"path"
	"strings"

	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func (d *draft) inventory() {
	inv := &outlastv1.Inventory{Path: d.paths.of(d.entry, "inventories", "", ".yml")}
	d.def.Spec = &outlastv1.Definition_Inventory{Inventory: inv}
	d.confinement()
	sort := d.text("kind")
	listed := d.has("related.hosts")
	if !listed {
		d.note(hostsMissing, "%s", inv.Path)
	}
	hosts := d.readHosts(sort == "smart")
	switch sort {
	case "":
	case "smart":
		d.note(smartInventory, "host_filter was %.200q", d.text("host_filter"))
	case "constructed":
		d.skip("source_vars", "limit", "update_cache_timeout", "verbosity")
		d.note(constructedInventory, "")
	default:
		d.refuse(unsupported, "kind is %.80q", sort)
	}
	if sort != "" && len(hosts.hosts) == 0 {
		d.refuse(computedInventory, "")
	}
	disabled := hosts.countDisabled()
	if disabled > 0 {
		apart := strings.TrimSuffix(inv.Path, ".yml") + ".disabled.yml"
		d.addHostsFile(apart, hosts, false)
		d.note(disabledHosts, "%d in %s", disabled, apart)
	}
	for _, e := range d.sources[d.entry] {
		d.addSource(inv, e, disabled > 0)
	}
	if len(inv.Sources) > 0 && len(hosts.hosts) > 0 {
		d.note(staleHosts, "%s", inv.Path)
	}
	if len(inv.Sources) > 0 && len(hosts.hosts)+len(hosts.groups)+hosts.variables.Len() == 0 && listed {
		inv.Path = ""
	} else {
		d.addHostsFile(inv.Path, hosts, true)
	}
}

// confinement drops the one trace of instance groups that an export has, as it would leave jobs no group at all.
func (d *draft) confinement() {
	if d.flag("prevent_instance_group_fallback") {
		d.note(wasConfined, "")
	}
}

// addSource leaves out one that could bring hosts which AWX keeps away. The inventory still has what it last found.
func (d *draft) addSource(inv *outlastv1.Inventory, e *entry, hasDisabled bool) {
	part := d.newDraft(e, d.organization)
	e.drafts[d.organization] = part
	// Each update replaces what the last one found.
	part.skip("inventory", "overwrite", "overwrite_vars", "related.schedules")
	source := &outlastv1.InventorySource{Name: e.name}
	part.copyTo(source, "update_on_launch", "update_cache_timeout", "timeout")
	credential := part.need(part.reference("credential"), credentialKind)
	// The list repeats that one, and may have another.
	source.Credentials = appendNew(part.needAll(part.references("related.credentials"), credentialKind), credential.GetName())
	if string(part.left["verbosity"]) == "1" {
		part.skip("verbosity") // AWX's default
	}
	switch from, settings := part.text("source"), part.variables("source_vars"); {
	case from == "scm":
		part.sourceInProject(source, settings)
	case plugins[from] != "":
		part.sourceInCloud(source, plugins[from], settings, credential.GetCredential())
	default:
		part.refuse(unsupported, "its source is %.80q", from)
	}
	// The last two are of older exports.
	for _, filter := range []string{"host_filter", "limit", "enabled_var", "instance_filters", "source_regions"} {
		if text := part.text(filter); text != "" && (filter != "source_regions" || text != "all") {
			part.refuse(unsupported, "its %s keeps hosts out", filter)
		}
	}
	if hasDisabled {
		part.refuse(unsupported, "it could bring back the inventory's disabled hosts")
	}
	started, success, failure := part.audiences()
	part.finish()
	if inv.Sources = append(inv.Sources, source); part.refusal == nil && d.refusal == nil {
		if err := d.check(); err != nil {
			part.refuse(refused, "%v", err)
		}
	}
	if part.refusal != nil {
		inv.Sources = inv.Sources[:len(inv.Sources)-1]
		d.notes = append(d.notes, note{lostSource, e.String(), part.refusal.detail})
		return
	}
	if len(d.sources[d.entry]) > 1 && len(started)+len(success)+len(failure) > 0 {
		part.note(sourceAudience, "")
	}
	inv.NotificationTemplatesStarted = appendNew(inv.NotificationTemplatesStarted, started...)
	inv.NotificationTemplatesSuccess = appendNew(inv.NotificationTemplatesSuccess, success...)
	inv.NotificationTemplatesError = appendNew(inv.NotificationTemplatesError, failure...)
	d.uses = append(d.uses, part)
}

// sourceInProject takes source_vars, which for such a source are its environment.
func (d *draft) sourceInProject(source *outlastv1.InventorySource, environment vars.Set) {
	source.SourceProject = d.need(d.reference("source_project"), projectKind).GetName()
	d.copyTo(source, "source_path", "scm_branch")
	source.SourcePath = cmp.Or(source.SourcePath, ".")
	values := d.open(environment.JSON(), "source_vars.")
	source.Env = map[string]string{}
	for _, name := range values.remaining() {
		// AWX gives them as Python prints them.
		spelled := map[string]string{"true": "True", "false": "False", "null": "None"}[string(values.left[name])]
		source.Env[name] = cmp.Or(spelled, values.text(name))
	}
}

// plugins has the inventory plugin behind each of AWX's sources.
var plugins = map[string]string{
	"ec2": "amazon.aws.aws_ec2", "gce": "google.cloud.gcp_compute", "azure_rm": "azure.azcollection.azure_rm",
	"vmware": "community.vmware.vmware_vm_inventory", "openstack": "openstack.cloud.openstack", "rhv": "ovirt.ovirt.ovirt",
	"satellite6": "theforeman.foreman.foreman",
}

// sourceInCloud writes the plugin's settings into a project of their own, as a source must lie in one.
func (d *draft) sourceInCloud(source *outlastv1.InventorySource, plugin string, settings vars.Set, login *outlastv1.Credential) {
	implied := map[string]any{"plugin": plugin}
	if project := login.GetInputs()["project"].GetValue(); plugin == plugins["gce"] && project != "" {
		implied["projects"] = []string{project}
	}
	text, _ := json.Marshal(implied)
	defaults, _ := vars.Parse(string(text))
	folder := d.paths.of(d.entry, "sources", "", "")
	// A plugin reads only a file that is named after it.
	source.SourcePath = strings.TrimPrefix(path.Ext(plugin), ".") + ".yml"
	d.addYAML(path.Join(folder, source.SourcePath), d.variablesNode(defaults.Merge(settings)))
	d.def.Kind, d.def.Spec = outlastv1.DefinitionKind_project, &outlastv1.Definition_Project{Project: &outlastv1.Project{Path: folder}}
	d.def.Name, d.def.Description = d.claim(d.def.Kind, d.organization, d.entry.name+" settings", d.entry.within), d.text("description")
	source.SourceProject = d.def.Name
	d.note(cloudSource, "%s, in %s", plugin, folder)
}
