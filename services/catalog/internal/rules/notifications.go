package rules

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/outbound"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/notice"
	"github.com/outlast-run/outlast/services/internal/wording"
)

const (
	// maxListeners keeps a job's record small, which has them all.
	maxListeners    = 20
	maxAllowedHosts = 1000
)

func (d *draft) checkNotifications() {
	d.checkListeners()
	if settings := d.def.GetInstallation(); settings != nil {
		d.checkAllowedHosts(settings.AllowedHosts)
		d.checkPublicURL(settings.PublicUrl)
	}
	if template := d.def.GetNotificationTemplate(); template != nil {
		d.checkTarget(template)
		d.checkMessages(template)
	}
}

func (d *draft) checkListeners() {
	w, o := d.def.GetWorkflowTemplate(), d.def.GetOrganizationSettings()
	check := func(event string, names []string) {
		field := "notification_templates_" + event
		if len(names) > maxListeners {
			d.fail(field, "has %d names, and the limit is %d; give one e-mail template several recipients, or leave some out", len(names), maxListeners)
		} else if slices.Contains(names, "") {
			d.fail(field, "has an empty name; remove it")
		}
	}
	for _, n := range []notifying{d.def.GetProject(), d.def.GetInventory(), d.def.GetJobTemplate(), w, o} {
		check("started", n.GetNotificationTemplatesStarted())
		check("success", n.GetNotificationTemplatesSuccess())
		check("error", n.GetNotificationTemplatesError())
	}
	check("approvals", slices.Concat(w.GetNotificationTemplatesApprovals(), o.GetNotificationTemplatesApprovals()))
}

func (d *draft) checkAllowedHosts(hosts []string) {
	if len(hosts) > maxAllowedHosts {
		d.fail("allowed_hosts", "has %d entries, and the limit is %d; use *.domain or networks", len(hosts), maxAllowedHosts)
		return
	}
	for i, host := range hosts {
		if err := outbound.CheckEntry(host); err != nil {
			d.fail(fmt.Sprintf("allowed_hosts[%d]", i), "%v", err)
		}
	}
}

func (d *draft) checkPublicURL(text string) {
	switch parsed, err := outbound.ParseURL(text); {
	case text == "":
	case err != nil:
		d.fail("public_url", "%v", err)
	case parsed.User != nil || strings.ContainsAny(text, "?#<>| \""):
		d.fail("public_url", "is sent in messages, with a job's path after it; give only a scheme, a host, and any port and path")
	}
}

func (d *draft) checkMessages(template *outlastv1.NotificationTemplate) {
	checkBody := wording.Check
	if template.NotificationType == outlastv1.NotificationTemplate_webhook {
		checkBody = wording.CheckJSON
	}
	customs := wording.Customs(template.Messages)
	for _, event := range slices.Sorted(maps.Keys(customs)) {
		at, line, body := "messages."+customs[event].Field, customs[event].Words.GetMessage(), customs[event].Words.GetBody()
		if err := wording.Check(line); err != nil {
			d.fail(at+".message", "%v", err)
		} else if strings.Contains(strings.TrimSpace(line), "\n") {
			d.fail(at+".message", "has several lines; move the others to `body`")
		}
		if err := checkBody(cmp.Or(body, "{}")); err != nil {
			d.fail(at+".body", "%v", err)
		}
	}
}

// allowedHosts is the list as it will be after the apply.
func (p *Plan) allowedHosts() outbound.AllowList {
	return outbound.Allowing(p.outline(keyOf(installation, "", definition.InstallationName)).def.GetInstallation().GetAllowedHosts())
}

// checkTargets passes over what is stored, so that an admin can always cut a target off. A URL that is kept is sealed, and cannot be judged here.
func (r crossCheck) checkTargets(def *outlastv1.Definition) {
	config := def.GetNotificationTemplate().GetNotificationConfiguration()
	if r.draft == nil || config == nil {
		return
	}
	if target, err := outbound.ParseURL(config.Url.GetValue()); err == nil {
		if err := r.allowedHosts().CheckURL(target); err != nil {
			r.fail(configuration+"url", nil, "%v", err)
		}
	} else if outbound.IsHost(config.Host) && config.Port <= math.MaxUint16 {
		if err := r.allowedHosts().Check(config.Host, notice.MailPort(config)); err != nil {
			r.fail(configuration+"host", nil, "%v", err)
		}
	}
}
