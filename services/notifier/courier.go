package notifier

import (
	"context"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/outbound"
	"github.com/outlast-run/outlast/internal/prompt"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/notice"
	"github.com/outlast-run/outlast/services/internal/wording"
	"github.com/outlast-run/outlast/services/notifier/internal/send"
)

// courier gathers what a message takes, and tries it once.
type courier struct {
	journal     *journal.Journal
	blobs       *blob.Store
	definitions *definition.Store
	keeper      *secret.Keeper
}

func newCourier(j *journal.Journal, blobs *blob.Store, definitions *definition.Store, keeper *secret.Keeper) *courier {
	return &courier{j, blobs, definitions, keeper}
}

func (c *courier) carry(ctx context.Context, m notice.Message) notice.Result {
	version, now := record.Definitions.Version(c.journal, m.Target), time.Now()
	switch {
	case version == 0:
		return notice.Result{Message: m, Outcome: notice.Dropped, Explanation: "its notification template has been deleted", At: now}
	case now.After(m.Expires()):
		return notice.Overdue(m, now)
	}
	var report send.Report
	if facts, err := c.factsOf(ctx, m); err != nil {
		report = unready(err)
	} else {
		report = c.try(ctx, facts)
	}
	return notice.Result{
		Message: m, Outcome: report.Outcome, Explanation: report.Explanation, RetryAfter: report.RetryAfter, At: time.Now(), TemplateVersion: version,
	}
}

// unready is for trouble on this side, such as a missing key, which an operator can mend.
func unready(err error) send.Report {
	return send.Report{Outcome: notice.Failed, Explanation: "the notifier cannot prepare it: " + status.Convert(err).Message()}
}

func (c *courier) factsOf(ctx context.Context, m notice.Message) (wording.Facts, error) {
	spec, results := record.Specs.Get(c.journal, m.Job.Id), &storev1.HostResults{}
	frozen, err := c.definitions.Decode(ctx, spec.GetTemplate())
	if err == nil {
		err = c.blobs.Read(ctx, m.Job.HostResults, results)
	}
	facts := wording.Facts{Message: m, Hosts: results.Hosts}
	if template := frozen.GetJobTemplate(); template != nil {
		facts.Playbook, facts.Limit = template.Playbook, prompt.Apply(template, spec.GetPrompts()).Limit
	} else if workflow := frozen.GetWorkflowTemplate(); workflow != nil {
		facts.Limit = prompt.Passed(workflow, spec.GetPrompts()).GetLimit()
	}
	return facts, err
}

// try takes the template and the allowed hosts as they are now.
func (c *courier) try(ctx context.Context, facts wording.Facts) send.Report {
	template, err := c.open(ctx, facts.Target)
	if err != nil {
		return unready(err)
	}
	installation, err := c.definitions.Installation(ctx, c.journal)
	if err != nil {
		return unready(err)
	}
	facts.PublicURL = installation.GetPublicUrl()
	text, err := wording.Compose(template, facts)
	if err != nil {
		return send.Report{Outcome: notice.Refused, Explanation: err.Error()}
	}
	return send.Try(ctx, send.Envelope{Template: template, Allowed: outbound.Allowing(installation.GetAllowedHosts()), Message: facts.Message, Text: text})
}

// open returns a copy of a template with its secrets in the clear.
func (c *courier) open(ctx context.Context, target record.Ref) (*outlastv1.NotificationTemplate, error) {
	stored, _, err := c.definitions.Load(ctx, c.journal, target)
	if err != nil {
		return nil, err
	}
	opened := proto.CloneOf(stored)
	for _, value := range secret.Values(opened) {
		text, err := c.keeper.Open(c.journal, target.Organization, value)
		if err != nil {
			return nil, err
		}
		value.Value, value.Sealed = &text, nil
	}
	return opened.GetNotificationTemplate(), nil
}
