// Package send makes one try at handing a message to its target. No error of its own quotes a secret.
package send

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"time"

	"github.com/outlast-run/outlast/internal/outbound"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/notice"
	"github.com/outlast-run/outlast/services/internal/wording"
)

const defaultTimeout = 30 // seconds

// Envelope is a message with all that it takes to send it.
type Envelope struct {
	// Template has its secrets open.
	Template *outlastv1.NotificationTemplate
	Allowed  outbound.AllowList
	Message  notice.Message
	Text     wording.Text
}

// Report is how a try went.
type Report struct {
	Outcome     notice.Outcome
	Explanation string
	RetryAfter  time.Duration
}

// Try returns within the template's timeout.
func Try(ctx context.Context, e Envelope) Report {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(cmp.Or(e.config().GetTimeout(), defaultTimeout))*time.Second)
	defer cancel()
	if e.Template.GetNotificationType() == outlastv1.NotificationTemplate_email {
		return e.mail(ctx)
	}
	return e.post(ctx)
}

func (e Envelope) config() *outlastv1.NotificationConfiguration {
	return e.Template.GetNotificationConfiguration()
}

func (e Envelope) trust(host string) *tls.Config {
	trust := &tls.Config{ServerName: host, InsecureSkipVerify: e.config().GetDisableSslVerification()}
	if authorities := e.config().GetCacert().GetValue(); authorities != "" {
		trust.RootCAs = x509.NewCertPool()
		trust.RootCAs.AppendCertsFromPEM([]byte(authorities))
	}
	return trust
}

// unreached is for an error of internal/outbound.
func unreached(err error) Report {
	if errors.Is(err, outbound.ErrNotAllowed) {
		return refused(err)
	}
	return Report{Outcome: notice.Failed, Explanation: err.Error()}
}

func refused(err error) Report { return Report{Outcome: notice.Refused, Explanation: err.Error()} }
