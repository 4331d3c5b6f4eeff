package awximport

import (
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// usualTimeout is the default for e-mail in both, in seconds.
const usualTimeout = 30

func (d *draft) audience(event string) []string {
	return d.wantAll(d.references("related.notification_templates_"+event), notificationKind, lostAudience)
}

func (d *draft) audiences() (started, success, failure []string) {
	return d.audience("started"), d.audience("success"), d.audience("error")
}

func (d *draft) notificationTemplate() {
	config := &outlastv1.NotificationConfiguration{}
	t := &outlastv1.NotificationTemplate{NotificationType: outlastv1.NotificationTemplate_slack, NotificationConfiguration: config}
	d.def.Spec = &outlastv1.Definition_NotificationTemplate{NotificationTemplate: t}
	switch f, sort := d.object("notification_configuration"), d.text("notification_type"); sort {
	case "email":
		t.NotificationType = outlastv1.NotificationTemplate_email
		f.copyTo(config, "host", "port", "use_tls", "use_ssl", "sender", "timeout")
		if config.Timeout == usualTimeout {
			config.Timeout = 0
		}
		config.Recipients, d.hosts = f.texts("recipients"), appendNew(nil, config.Host)
		d.login(f, config)
	case "webhook":
		t.NotificationType = outlastv1.NotificationTemplate_webhook
		d.webhookTarget(f, config)
		d.note(webhookBody, "")
	case "slack":
		f.skip("token")
		config.Url, d.hosts = d.secret("url", "", "the URL of an incoming webhook"), []string{"hooks.slack.com"}
		d.note(slackWebhook, "%.200s", strings.Join(f.texts("channels"), ", "))
	case "mattermost", "rocketchat":
		config.Url, config.DisableSslVerification = d.target(f.text(sort+"_url")), f.flag(sort+"_no_verify_ssl")
		d.note(asSlack, "")
	default:
		d.refuse(unsupported, "its notification_type is %.80q", sort)
		return
	}
	messages := d.object("messages")
	for _, event := range []protoreflect.Name{"started", "success", "error"} {
		d.words(t, messages.object(string(event)), "messages", event)
	}
	approvals := messages.object("workflow_approval")
	for _, event := range []protoreflect.Name{"running", "approved", "denied", "timed_out"} {
		d.words(t, approvals.object(string(event)), "messages", "workflow_approval", event)
	}
}

func (d *draft) webhookTarget(f *fields, config *outlastv1.NotificationConfiguration) {
	config.Url = d.target(f.text("url"))
	if f.copyTo(config, "http_method", "disable_ssl_verification"); strings.EqualFold(config.HttpMethod, "POST") {
		config.HttpMethod = ""
	}
	d.login(f, config)
	headers := f.object("headers")
	config.Headers = map[string]*outlastv1.Value{}
	for _, name := range headers.remaining() {
		config.Headers[name] = d.secret("header "+name, headers.text(name), "the header "+strconv.Quote(name))
	}
}

// target keeps a URL out of the manifest, as it often holds a token.
func (d *draft) target(url string) *outlastv1.Value {
	if d.allow(url); url == "" || url == secret.Hidden {
		d.note(unknownHost, "")
	}
	return d.secret("url", url, "the URL")
}

func (d *draft) login(f *fields, config *outlastv1.NotificationConfiguration) {
	config.Username = f.text("username")
	// AWX may hide an empty password too.
	if password := f.text("password"); config.Username != "" && (password != "" || !d.marksSecrets || config.Host != "") {
		config.Password = d.secret("password", password, "the password")
	}
}

// words carries the message and the body of one event, each unless it has Jinja that Outlast lacks.
func (d *draft) words(t *outlastv1.NotificationTemplate, f *fields, path ...protoreflect.Name) {
	for _, name := range []protoreflect.Name{"message", "body"} {
		text := f.text(string(name))
		if strings.TrimSpace(text) == "" {
			continue
		}
		before, message := proto.CloneOf(t.Messages), t.ProtoReflect()
		for _, step := range path {
			message = message.Mutable(message.Descriptor().Fields().ByName(step)).Message()
		}
		message.Set(message.Descriptor().Fields().ByName(name), protoreflect.ValueOfString(text))
		if err := d.check(); err != nil {
			t.Messages = before
			d.note(lostWords, "%v", err)
		}
	}
}
