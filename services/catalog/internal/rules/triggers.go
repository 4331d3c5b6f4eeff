package rules

import (
	"errors"
	"fmt"
	"strings"
	"time"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/recurrence"
	"github.com/outlast-run/outlast/services/internal/webhook"
)

const maxWebhookFilters = 100

func (d *draft) checkTriggers() {
	d.checkWebhook(webhook.SettingsOf(d.def))
	if s := d.def.GetSchedule(); s != nil {
		d.checkAction("", nodeOf(s))
		if s.Overlap == outlastv1.Schedule_replace && s.Template == "" {
			d.fail("overlap", "replace would cancel an update that other jobs may be waiting for; use skip or allow")
		}
		// The time only says where the search for a run begins.
		_, err := recurrence.ParseRunnable(recurrence.Spec{RRule: s.Rrule, Cron: s.Cron, Timezone: s.Timezone}, time.Now())
		if fault, ok := errors.AsType[*recurrence.Error](err); ok {
			d.fail(fault.Field, "%v", fault.Err)
		}
	}
}

func (d *draft) checkWebhook(settings webhook.Settings) {
	key, events, refs := settings.GetWebhookKey(), settings.GetWebhookEvents(), settings.GetWebhookRefs()
	switch hasService := settings.GetWebhookService() != 0; {
	case !hasService && (key != nil || len(events)+len(refs) > 0):
		d.fail("webhook_service", "missing, and the other webhook fields need it; give github or gitlab")
	case hasService && key == nil:
		d.fail("webhook_key", "missing; make one with `openssl rand -hex 32`, and give it as {file: PATH} or {env: NAME}")
	case key != nil && key.Value != nil && strings.TrimSpace(*key.Value) == "":
		d.fail("webhook_key", "is empty, so it could vouch for nothing; make one with `openssl rand -hex 32`")
	}
	d.checkFilters("webhook_events", events, webhook.CheckEvent)
	d.checkFilters("webhook_refs", refs, webhook.CheckRef)
}

func (d *draft) checkFilters(field string, entries []string, check func(string) error) {
	if len(entries) > maxWebhookFilters {
		d.fail(field, "has %d entries; give at most %d", len(entries), maxWebhookFilters)
		return
	}
	for i, entry := range entries {
		if at := fmt.Sprintf("%s[%d]", field, i); len(entry) > maxName {
			d.fail(at, "takes %d bytes, and the limit is %d; shorten it", len(entry), maxName)
		} else if err := check(entry); err != nil {
			d.fail(at, "%v", err)
		}
	}
}
