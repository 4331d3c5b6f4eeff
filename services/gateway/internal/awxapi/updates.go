package awxapi

import (
	"net/http"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

type projectRow struct {
	owned
	SCMType        string `json:"scm_type"`
	SCMURL         string `json:"scm_url"`
	SCMBranch      string `json:"scm_branch"`
	SCMRefspec     string `json:"scm_refspec"`
	UpdateOnLaunch bool   `json:"scm_update_on_launch"`
	CacheTimeout   int32  `json:"scm_update_cache_timeout"`
	AllowOverride  bool   `json:"allow_override"`
	Timeout        int32  `json:"timeout"`
	SCMRevision    string `json:"scm_revision" awx:"late"`
}

type inventoryRow struct {
	owned
	Kind         string `json:"kind"`
	HasSources   bool   `json:"has_inventory_sources"`
	TotalSources int64  `json:"total_inventory_sources"`
}

type sourceRow struct {
	named
	Organization   *int64 `json:"organization" awx:"id"`
	Inventory      *int64 `json:"inventory" awx:"id"`
	Source         string `json:"source"`
	SourceProject  int64  `json:"source_project"`
	SourcePath     string `json:"source_path"`
	SCMBranch      string `json:"scm_branch"`
	UpdateOnLaunch bool   `json:"update_on_launch"`
	CacheTimeout   int32  `json:"update_cache_timeout"`
	Timeout        int32  `json:"timeout"`
}

func (a *api) projects() collection[projectRow] {
	c := collect(a, projects, outlastv1.DefinitionKind_project, func(def *outlastv1.Definition) []projectRow {
		p := def.GetProject()
		row := projectRow{
			owned: projects.owned(def, "update", "project_updates"), SCMURL: p.ScmUrl, SCMBranch: p.ScmBranch, SCMRefspec: p.ScmRefspec,
			UpdateOnLaunch: p.ScmUpdateOnLaunch, CacheTimeout: p.ScmUpdateCacheTimeout, AllowOverride: p.AllowOverride, Timeout: p.Timeout,
		}
		if p.ScmUrl != "" {
			row.SCMType = "git"
		}
		return []projectRow{row}
	})
	c.finish = func(r *http.Request, row *projectRow) error {
		listed, err := a.jobs.ListJobs(r.Context(), &outlastv1.ListJobsRequest{
			Kind: outlastv1.JobKind_project_update, Template: row.Name, Organization: row.definition.Organization, Status: []job.Status{job.Successful}, PageSize: 1,
		})
		for _, last := range listed.GetJobs() {
			row.SCMRevision = last.ScmRevision
		}
		return err
	}
	return c
}

func (a *api) inventories() collection[inventoryRow] {
	return collect(a, inventories, outlastv1.DefinitionKind_inventory, func(def *outlastv1.Definition) []inventoryRow {
		sources := int64(len(def.GetInventory().Sources))
		row := inventoryRow{owned: inventories.owned(def, "inventory_sources", "update_inventory_sources"), HasSources: sources > 0, TotalSources: sources}
		if len(def.GetInventory().InputInventories) > 0 {
			row.Kind = "constructed"
		}
		return []inventoryRow{row}
	})
}

func (a *api) inventorySources() collection[sourceRow] {
	return collect(a, inventorySources, outlastv1.DefinitionKind_inventory, sourcesOf)
}

func sourcesOf(inventory *outlastv1.Definition) (rows []sourceRow) {
	for _, s := range inventory.GetInventory().GetSources() {
		row := inventorySources.row("", []string{s.Name, inventory.Name, inventory.Organization}, "update")
		rows = append(rows, sourceRow{
			named: row, Organization: row.link(organizations, inventory.Organization), Inventory: row.link(inventories, inventory.Name, inventory.Organization),
			Source: "scm", SourceProject: projects.id(s.SourceProject, inventory.Organization), SourcePath: s.SourcePath, SCMBranch: s.ScmBranch,
			UpdateOnLaunch: s.UpdateOnLaunch, CacheTimeout: s.UpdateCacheTimeout, Timeout: s.Timeout,
		})
	}
	return rows
}

func (a *api) routeUpdates() {
	a.route("projects/{id}/update/", action(a.projects().at, "can_update", func(p projectRow) bool { return p.SCMType != "" }, a.updateProject))
	a.route("inventory_sources/{id}/update/", action(a.inventorySources().at, "can_update", func(sourceRow) bool { return true }, a.updateSource))
	a.route("inventories/{id}/update_inventory_sources/", action(a.inventories().at, "can_update", func(inventoryRow) bool { return true }, a.updateInventory))
	a.route("inventories/{id}/inventory_sources/", methods{http.MethodGet: listOf(func(r *http.Request) ([]sourceRow, error) {
		inventory, err := a.inventories().at(r)
		return sourcesOf(inventory.definition), err
	})})
}

func (a *api) updateProject(w http.ResponseWriter, r *http.Request, project projectRow, _ struct{}) error {
	if project.SCMType == "" {
		return refuse(http.StatusMethodNotAllowed, "The project %q is not in git, so it has nothing to fetch. `outlast apply` uploads it.", project.Name)
	}
	started, err := a.jobs.UpdateProject(r.Context(), &outlastv1.UpdateProjectRequest{Name: project.Name, Organization: project.definition.Organization})
	if err != nil {
		return err
	}
	return a.writeLaunched(w, r, http.StatusAccepted, started.Job)
}

func (a *api) updateSource(w http.ResponseWriter, r *http.Request, source sourceRow, _ struct{}) error {
	started, err := a.jobs.UpdateInventory(r.Context(), &outlastv1.UpdateInventoryRequest{Source: source.Name, Name: source.names[1], Organization: source.names[2]})
	if err != nil {
		return err
	}
	return a.writeLaunched(w, r, http.StatusAccepted, started.Jobs[0])
}

func (a *api) updateInventory(w http.ResponseWriter, r *http.Request, inventory inventoryRow, _ struct{}) error {
	started, err := a.jobs.UpdateInventory(r.Context(), &outlastv1.UpdateInventoryRequest{Name: inventory.Name, Organization: inventory.definition.Organization})
	if err != nil {
		return err
	}
	type startedRow struct {
		jobRow
		Update int64  `json:"inventory_update"`
		Status string `json:"status"`
	}
	rows := []startedRow{}
	for _, j := range started.Jobs {
		rows = append(rows, startedRow{newJobRow(j), j.Id, "started"})
	}
	return writeJSON(w, http.StatusAccepted, rows)
}
