package awximport

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/manifest"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// maxApply is the most that the manifests of one apply may take.
const maxApply = 16 << 20

func installation(hosts []string) *outlastv1.Definition {
	return &outlastv1.Definition{
		Kind: outlastv1.DefinitionKind_installation, Name: definition.InstallationName,
		Spec: &outlastv1.Definition_Installation{Installation: &outlastv1.Installation{AllowedHosts: hosts}},
	}
}

// manifestOf names the file for a definition. They lie side by side, as apply reads no subfolder.
func (c *converter) manifestOf(d *draft) string {
	name := strings.ReplaceAll(d.def.Kind.String(), "_", "-")
	switch d.def.Kind {
	case outlastv1.DefinitionKind_user, outlastv1.DefinitionKind_credential_type:
		return name + "s.yaml"
	case outlastv1.DefinitionKind_inventory:
		name = "inventories"
	case outlastv1.DefinitionKind_organization:
	default:
		name += "s"
	}
	return c.paths.organization(d.organization) + "." + name + ".yaml"
}

func (c *converter) result() (*Result, error) {
	manifests, others, hosts := map[string][]*outlastv1.Definition{}, map[string]file{}, map[string]bool{}
	for _, d := range c.kept {
		if d.def.Spec != nil {
			manifests[c.manifestOf(d)] = append(manifests[c.manifestOf(d)], d.def)
		}
		for _, f := range d.files {
			others[f.path] = f
		}
		for _, host := range d.hosts {
			hosts[host] = true
			c.report.add(allowedHosts, fmt.Sprintf("%.200q", host), "")
		}
	}
	if len(hosts) > 0 {
		manifests["installation.yaml"] = append(manifests["installation.yaml"], installation(slices.Sorted(maps.Keys(hosts))))
	}
	result, size := &Result{Counts: c.counts()}, 0
	for _, name := range slices.Sorted(maps.Keys(manifests)) {
		defs := manifests[name]
		slices.SortFunc(defs, func(a, b *outlastv1.Definition) int { return cmp.Compare(a.Name, b.Name) })
		for _, def := range defs {
			dropDefaults(def, c.names)
		}
		// With this start, files can be joined.
		text := bytes.NewBufferString("---\n")
		if err := manifest.Format(text, defs); err != nil {
			return nil, err
		}
		result.Definitions, size = result.Definitions+len(defs), size+text.Len()
		result.files = append(result.files, file{name, text.Bytes()})
	}
	hasSecrets := false
	for _, path := range slices.Sorted(maps.Keys(others)) {
		f := others[path]
		if hasSecrets = hasSecrets || f.isSecret(); f.isSecret() && f.content == nil {
			result.MissingSecrets++
		}
		result.files = append(result.files, f)
	}
	if hasSecrets {
		result.files = slices.Insert(result.files, 0, file{".gitignore", []byte("/" + SecretsFolder + "/\n")})
	}
	if size > maxApply {
		c.report.add(applyInParts, "", "")
	}
	c.addGeneralNotes()
	result.files = append(result.files, c.report.files(result.Counts)...)
	return result, nil
}

// dropDefaults clears what apply works out by itself.
func dropDefaults(def *outlastv1.Definition, names map[record.Ref]bool) {
	settle := func(template string, k *outlastv1.DefinitionKind) {
		if !names[definition.RefTo(outlastv1.DefinitionKind_job_template, def.Organization, template)] ||
			!names[definition.RefTo(outlastv1.DefinitionKind_workflow_template, def.Organization, template)] {
			*k = 0
		}
	}
	for _, node := range def.GetWorkflowTemplate().GetNodes() {
		settle(node.Template, &node.TemplateKind)
	}
	if s := def.GetSchedule(); s != nil {
		settle(s.Template, &s.TemplateKind)
	}
	if def.Organization == definition.DefaultOrganization {
		def.Organization = ""
	}
}

func (c *converter) counts() (counts []Count) {
	for _, l := range exportLists {
		count := Count{Kind: l.name, Exported: len(c.entries[l.kind]) + c.nameless[l.kind]}
		for _, e := range c.entries[l.kind] {
			if e.carried {
				count.Carried++
			}
		}
		if count.Exported > 0 {
			counts = append(counts, count)
		}
	}
	return counts
}

// addGeneralNotes says what no export has, where this one has something that it bears on.
func (c *converter) addGeneralNotes() {
	for _, general := range []struct {
		topic topic
		about []kind
	}{
		{defaultGroup, []kind{jobKind, workflowKind, projectKind, inventoryKind}},
		{notExported, []kind{jobKind, workflowKind, projectKind, inventoryKind, credentialKind, userKind}},
		{lookupsNotExported, []kind{credentialKind}},
		{strictPrompts, []kind{jobKind, workflowKind}},
		{lostApprovals, []kind{workflowKind}},
		{strictJoins, []kind{workflowKind}},
		{artifactOrder, []kind{workflowKind}},
		{scheduleTiming, []kind{scheduleKind}},
		{sourceResults, []kind{sourceKind}},
	} {
		if slices.ContainsFunc(general.about, func(k kind) bool {
			return slices.ContainsFunc(c.entries[k], func(e *entry) bool { return e.carried })
		}) {
			c.report.add(general.topic, "", "")
		}
	}
}
