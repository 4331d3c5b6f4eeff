// Package wording turns what happened to a job into a notification's text, in the usual words or a user's own. It is pure.
package wording

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/notice"
)

const (
	// reportVersion rises only when a field goes, or changes its meaning.
	reportVersion = 1
	maxHosts      = 1000
)

// Facts are what a message is made from.
type Facts struct {
	notice.Message
	Playbook, Limit string
	Hosts           []*outlastv1.HostResult
	// PublicURL is the Installation's.
	PublicURL string
	// Test says that the job is made up.
	Test bool
}

// report is a webhook's usual body, and the source of every field. Its names are part of the API, and AWX's where that has one.
type report struct {
	Version    int    `json:"version"`
	DeliveryID string `json:"delivery_id"`
	Event      string `json:"event"`
	Test       bool   `json:"test"`
	Message    string `json:"message"`

	ID           int64      `json:"id"`
	Name         string     `json:"name"`
	URL          string     `json:"url"`
	Type         string     `json:"type"`
	FriendlyName string     `json:"friendly_name"`
	Organization string     `json:"organization"`
	Status       string     `json:"status"`
	Failed       bool       `json:"failed"`
	Explanation  string     `json:"job_explanation"`
	ExitCode     *int32     `json:"exit_code"`
	Attempt      int32      `json:"attempt"`
	CreatedBy    string     `json:"created_by"`
	LaunchType   string     `json:"launch_type"`
	Schedule     string     `json:"schedule"`
	Created      *time.Time `json:"created"`
	Started      *time.Time `json:"started"`
	Finished     *time.Time `json:"finished"`
	Elapsed      float64    `json:"elapsed"`
	Inventory    string     `json:"inventory"`
	Project      string     `json:"project"`
	Playbook     string     `json:"playbook"`
	Limit        string     `json:"limit"`
	ScmRevision  string     `json:"scm_revision"`
	Labels       []string   `json:"labels"`
	Node         string     `json:"execution_node"`

	WorkflowJobID int64           `json:"workflow_job_id"`
	WorkflowNode  string          `json:"workflow_node"`
	WorkflowURL   string          `json:"workflow_url"`
	Approval      *approval       `json:"approval"`
	HostCounts    hostCounts      `json:"host_status_counts"`
	Hosts         map[string]host `json:"hosts"`
}

type approval struct {
	Description string     `json:"description"`
	Expires     *time.Time `json:"expires"`
	DecidedBy   string     `json:"decided_by"`
	Comment     string     `json:"comment"`
}

// hostCounts has each host once, under the first of these that it has any of.
type hostCounts struct {
	Dark     int `json:"dark"`
	Failures int `json:"failures"`
	Changed  int `json:"changed"`
	OK       int `json:"ok"`
	Skipped  int `json:"skipped"`
}

type host struct {
	Failed   bool  `json:"failed"`
	OK       int32 `json:"ok"`
	Changed  int32 `json:"changed"`
	Failures int32 `json:"failures"`
	Dark     int32 `json:"dark"`
	Skipped  int32 `json:"skipped"`
	Rescued  int32 `json:"rescued"`
	Ignored  int32 `json:"ignored"`
}

var friendlyNames = map[outlastv1.JobKind]string{
	outlastv1.JobKind_job: "Job", outlastv1.JobKind_workflow_job: "Workflow job", outlastv1.JobKind_workflow_approval: "Approval",
	outlastv1.JobKind_project_update: "Project update", outlastv1.JobKind_inventory_update: "Inventory update", outlastv1.JobKind_ad_hoc_command: "Ad hoc command",
}

func (f Facts) report() report {
	j := job.Summary(asOf(f.Job, f.Event))
	r := report{
		Version: reportVersion, DeliveryID: f.ID(), Event: f.Event.String(), Test: f.Test,
		ID: j.Id, Name: j.Template, URL: f.link(j.Id), Type: j.Kind.String(), FriendlyName: friendlyNames[j.Kind], Organization: j.Organization,
		Status: j.Status.String(), Failed: job.Ended(j.Status) && j.Status != job.Successful, Explanation: j.Explanation, ExitCode: j.ExitCode, Attempt: j.Attempt,
		CreatedBy: j.LaunchedBy, LaunchType: j.LaunchType.String(), Schedule: f.Job.Schedule,
		Created: timeOf(j.Created), Started: timeOf(j.Started), Finished: timeOf(j.Finished),
		Inventory: j.Inventory, Project: j.Project, Playbook: f.Playbook, Limit: f.Limit, ScmRevision: j.ScmRevision,
		Labels: append([]string{}, j.Labels...), Node: j.Node,
		WorkflowJobID: j.WorkflowJobId, WorkflowNode: j.WorkflowNode, WorkflowURL: f.link(j.WorkflowJobId), Hosts: map[string]host{},
	}
	if r.Started != nil && r.Finished != nil {
		r.Elapsed = float64(max(0, r.Finished.Sub(*r.Started).Milliseconds())) / 1000
	}
	if a := j.Approval; a != nil {
		r.Approval = &approval{a.Description, timeOf(a.Expires), a.DecidedBy, a.Comment}
	}
	if job.Ended(j.Status) {
		r.addHosts(f.Hosts)
	}
	return r
}

// asOf returns a job as it was at an event, so that a message is the same however late it goes.
func asOf(j *storev1.Job, event outlastv1.Notification_Event) *storev1.Job {
	then := proto.CloneOf(j)
	switch event {
	case outlastv1.Notification_started:
		then.Status, then.Started, then.EarlierAttempts, then.Fetched = job.Running, notice.FirstStart(j), nil, nil
		if len(j.EarlierAttempts) > 0 {
			then.Attempt = &storev1.Attempt{Node: j.EarlierAttempts[0].Summary.GetNode()}
		}
	case outlastv1.Notification_approval_needed:
		then.Status, then.Approval = job.Pending, &outlastv1.Approval{Description: j.Approval.GetDescription(), Expires: j.Approval.GetExpires()}
	default:
		return then
	}
	then.Finished, then.Explanation, then.ExitCode = nil, "", nil
	return then
}

func (f Facts) link(id int64) string {
	if f.PublicURL == "" || id == 0 {
		return ""
	}
	return fmt.Sprintf("%s/#/jobs/%d", strings.TrimRight(f.PublicURL, "/"), id)
}

func timeOf(at *timestamppb.Timestamp) *time.Time {
	if at == nil {
		return nil
	}
	return new(at.AsTime().Truncate(time.Millisecond))
}

func (r *report) addHosts(results []*outlastv1.HostResult) {
	rank := map[bool]int{true: 0, false: 1}
	failedFirst := func(a, b *outlastv1.HostResult) int { return cmp.Compare(rank[a.Failed], rank[b.Failed]) }
	for _, h := range slices.SortedStableFunc(slices.Values(results), failedFirst) {
		if len(r.Hosts) < maxHosts {
			r.Hosts[h.HostName] = host{h.Failed, h.Ok, h.Changed, h.Failures, h.Dark, h.Skipped, h.Rescued, h.Ignored}
		}
		switch {
		case h.Dark > 0:
			r.HostCounts.Dark++
		case h.Failures > 0:
			r.HostCounts.Failures++
		case h.Changed > 0:
			r.HostCounts.Changed++
		case h.Ok > 0:
			r.HostCounts.OK++
		case h.Skipped > 0:
			r.HostCounts.Skipped++
		}
	}
}
