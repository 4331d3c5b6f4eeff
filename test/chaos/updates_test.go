package chaos

import (
	"fmt"
	"slices"
	"strings"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// inventoryScript is the step in the marks of testdata/hosts.sh.
const inventoryScript = "hosts"

// spoiledUpdate returns an update that a job waited for in vain, or nil.
func (a *audit) spoiledUpdate(j *audited) *audited {
	for _, id := range j.Dependencies {
		if update := a.jobs[id]; update != nil && update.Status != job.Successful {
			return update
		}
	}
	return nil
}

// updatesDecide checks that each update had cause to end as it did, and that its dependants followed it.
func updatesDecide(a *audit) {
	for _, j := range a.jobs {
		if !j.isUpdate() {
			continue
		}
		explained := j.Status == job.Successful
		switch t := j.trace(); {
		case j.Status == job.Canceled:
			explained = a.wasCanceled(j.Id)
		case j.InventorySource != "":
			explained = j.Status == job.Successful && t.succeeded() || j.Status == job.Failed && t.failed()
		case j.Status == job.Failed:
			explained = j.Kind == outlastv1.JobKind_project_update && j.Template == "shaky"
		}
		if !explained {
			a.failf("%s had no cause to end so; it left the marks %+v", j, j.trace())
		}
	}
	for j, step := range a.commands {
		t, update := j.trace(), a.spoiledUpdate(j)
		switch {
		case update == nil:
		case len(a.tracesOf[j.Id]) > 0:
			a.failf("%s started, though it waited for %s", j, update)
		case j.Status == job.Canceled && a.canceled(j.launch):
		case j.Status != update.Status || !strings.Contains(j.Explanation, fmt.Sprintf("job %d,", update.Id)):
			a.failf("%s should end with %s, and name it", j, update)
		}
		if step.inventory == "scripted" && t.ended {
			if runs := a.tracesOf[t.listedBy]; !slices.Contains(j.Dependencies, t.listedBy) || len(runs) == 0 || !runs[0].succeeded() {
				a.failf("%s names the updates %v, and ran on the hosts of job %d, which left the marks %+v", j, j.Dependencies, t.listedBy, runs)
			}
		}
	}
}

// rightRevision also checks that a launch has just one, through nested workflows, retries and a relaunch.
func rightRevision(a *audit) {
	for _, l := range a.launches {
		pinned := l.shown
		for _, t := range a.marks.of(l.request) {
			j := a.jobs[t.id]
			if j == nil || steps[t.step].project == "" || !t.ended {
				continue
			}
			ran := a.project.revision(t.version)
			if j.ScmRevision != ran {
				a.failf("%s names the commit %s, and ran in %s", j, j.ScmRevision, ran)
			}
			if pinned == "" {
				pinned = ran
			} else if ran != pinned {
				a.failf("%s ran in %s, though %s had shown or run %s", j, ran, l, pinned)
			}
		}
	}
}

// updatedOnLaunch allows for an update that was under way at a launch. But one whose result a job had
// already used is over, so the next reads the source later than that job's launch.
func updatedOnLaunch(a *audit) {
	var updated []*audited
	for j, step := range a.commands {
		if t := j.trace(); t.ended && (step.project != "" || t.listedBy != 0) {
			updated = append(updated, j)
		}
	}
	for _, j := range updated {
		for _, earlier := range updated {
			t, before := j.trace(), earlier.trace()
			if before.first > j.launch.sent || steps[t.step].project != steps[before.step].project {
				continue
			}
			if t.version < earlier.launch.version || t.listedBy != 0 && t.listedBy == before.listedBy {
				a.failf("%s left the marks %+v, and was launched after %s had started", j, t, earlier.launch)
				break
			}
		}
	}
}
