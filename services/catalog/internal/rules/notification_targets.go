package rules

import (
	"crypto/x509"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/mail"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/outlast-run/outlast/internal/outbound"
	"github.com/outlast-run/outlast/internal/secret"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/notice"
)

const (
	configuration = "notification_configuration."
	maxHeaders    = 32
	// maxWebValue is what most servers take for a URL or a header.
	maxWebValue = 8 << 10
)

// ownHeaders say where a request goes and ends, or are Outlast's.
var ownHeaders = []string{"Host", "Content-Length", "Transfer-Encoding", "Connection", "Upgrade", "Te", "Trailer", "X-Outlast-Delivery", "X-Outlast-Event"}

func (d *draft) checkTarget(template *outlastv1.NotificationTemplate) {
	config := template.NotificationConfiguration
	if config == nil {
		config = &outlastv1.NotificationConfiguration{}
	}
	switch template.NotificationType {
	case outlastv1.NotificationTemplate_email:
		d.forbid(configuration, config, "is for a webhook, and this is e-mail", "url", "headers", "http_method")
		d.checkMailServer(config)
	case outlastv1.NotificationTemplate_slack:
		d.forbid(configuration, config, "is not for Slack, which needs only the `url` of an incoming webhook", "http_method", "username", "password")
		fallthrough
	case outlastv1.NotificationTemplate_webhook:
		d.forbid(configuration, config, "is only for e-mail", "host", "port", "use_tls", "use_ssl", "sender", "recipients")
		d.checkWebTarget(config)
	default:
		d.fail("notification_type", "missing; give webhook, slack or email")
	}

	if unwrap(config.Password, "\r\n"); config.Password != nil && config.Username == "" {
		d.fail(configuration+"username", "missing, and there is a password; give both, or neither")
	}
	if longest := int32(notice.MaxTimeout / time.Second); config.Timeout > longest {
		d.fail(configuration+"timeout", "is %d seconds, and the limit is %d; lower it", config.Timeout, longest)
	}
	d.inClear(configuration + "cacert")
	switch unwrap(config.Cacert, ""); {
	case config.Cacert.GetValue() == "":
	case strings.Contains(config.Cacert.GetValue(), "PRIVATE KEY"):
		d.fail(configuration+"cacert", "has a private key, and is stored in the clear; give only certificates")
	case !x509.NewCertPool().AppendCertsFromPEM([]byte(config.Cacert.GetValue())):
		d.fail(configuration+"cacert", "has no certificate; give the PEM text of the authority's, or {file: PATH}")
	case config.DisableSslVerification:
		d.fail(configuration+"disable_ssl_verification", "would leave cacert unused; remove one of the two")
	}
}

// unwrap removes what a file adds to a value: a byte order mark, and some characters at its ends. It takes nil.
func unwrap(value *outlastv1.Value, ends string) {
	if value.GetValue() != "" {
		value.Value = new(strings.Trim(strings.TrimPrefix(*value.Value, "\uFEFF"), ends))
	}
}

func (d *draft) checkWebTarget(config *outlastv1.NotificationConfiguration) {
	const spaces = " \t\r\n"
	unwrap(config.Url, spaces)
	switch target, err := outbound.ParseURL(config.Url.GetValue()); {
	case config.Url.GetValue() == secret.Hidden:
	case config.Url.GetValue() == "":
		d.fail(configuration+"url", "missing; give its text, {file: PATH} or {env: NAME}")
	case len(config.Url.GetValue()) > maxWebValue:
		d.fail(configuration+"url", "is longer than %d bytes; check that it is the right file or variable", maxWebValue)
	case err != nil:
		d.fail(configuration+"url", "%v", err)
	case target.User != nil && config.Username != "":
		d.fail(configuration+"url", "has a user in it, and there is a username too; keep one of the two")
	}
	if config.HttpMethod = strings.ToUpper(config.HttpMethod); !slices.Contains([]string{"", http.MethodPost, http.MethodPut}, config.HttpMethod) {
		d.fail(configuration+"http_method", "%.20q is not POST or PUT; give one of those", config.HttpMethod)
	}
	if strings.Contains(config.Username, ":") {
		d.fail(configuration+"username", "has a colon, which basic authentication cannot carry; give the password in `password`")
	}
	if len(config.Headers) > maxHeaders {
		d.fail(configuration+"headers", "has %d entries, and the limit is %d; leave some out", len(config.Headers), maxHeaders)
		return
	}
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(config.Headers)) {
		at, canonical, value := configuration+"headers."+name, http.CanonicalHeaderKey(name), config.Headers[name]
		switch unwrap(value, spaces); {
		case !httpguts.ValidHeaderFieldName(name):
			d.fail(configuration+"headers", "has a name with a space, a colon or the like; write each as `X-Token: VALUE`")
		case slices.Contains(ownHeaders, canonical):
			d.fail(at, "is set by Outlast; remove it")
		case seen[canonical]:
			d.fail(at, "is given twice, in different letter cases; keep one")
		case canonical == "Authorization" && config.Username != "":
			d.fail(at, "would be replaced by username and password; keep one of the two")
		case !httpguts.ValidHeaderFieldValue(value.GetValue()) || len(value.GetValue()) > maxWebValue:
			d.fail(at, "has a line break or a control character, or is longer than %d bytes; give one line", maxWebValue)
		}
		seen[canonical] = true
	}
}

func (d *draft) checkMailServer(config *outlastv1.NotificationConfiguration) {
	if !outbound.IsHost(config.Host) {
		d.fail(configuration+"host", "is missing, or more than a name or an address; give one such as smtp.example.com, and its port in `port`")
	}
	if config.Port > math.MaxUint16 {
		d.fail(configuration+"port", "%d is no port; give one up to %d", config.Port, math.MaxUint16)
	}
	switch {
	case config.UseTls && config.UseSsl:
		d.fail(configuration+"use_ssl", "excludes use_tls; keep use_tls for STARTTLS (port 587), or use_ssl for TLS from the start (port 465)")
	case !config.UseTls && !config.UseSsl && config.Username != "":
		d.fail(configuration+"username", "would send the password in the clear; set use_tls or use_ssl")
	}
	if config.Username != "" && config.Password == nil {
		d.fail(configuration+"password", "missing, and there is a username; give both, or neither")
	}
	d.checkMailAddress(configuration+"sender", config.Sender)
	if len(config.Recipients) == 0 || len(config.Recipients) > maxEntries {
		d.fail(configuration+"recipients", "has %d addresses; give from 1 to %d", len(config.Recipients), maxEntries)
		return
	}
	for i, recipient := range config.Recipients {
		d.checkMailAddress(fmt.Sprintf("%srecipients[%d]", configuration, i), recipient)
	}
}

func (d *draft) checkMailAddress(field, text string) {
	const longest = 320
	if _, err := mail.ParseAddress(text); err != nil || len(text) > longest || strings.ContainsAny(text, "\r\n") {
		d.fail(field, "%.80q is not one e-mail address; write it as ops@example.com or \"Operations <ops@example.com>\"", text)
	}
}
