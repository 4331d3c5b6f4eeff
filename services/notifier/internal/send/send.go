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

// Parcel is a message with all that it takes to send it.
type Parcel struct {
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
func Try(ctx context.Context, p Parcel) Report {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(cmp.Or(p.config().GetTimeout(), defaultTimeout))*time.Second)
	defer cancel()
	if p.Template.GetNotificationType() == outlastv1.NotificationTemplate_email {
		return p.mail(ctx)
	}
	return p.post(ctx)
}

func (p Parcel) config() *outlastv1.NotificationConfiguration {
	return p.Template.GetNotificationConfiguration()
}

func (p Parcel) trust(host string) *tls.Config {
	trust := &tls.Config{ServerName: host, InsecureSkipVerify: p.config().GetDisableSslVerification()}
	if authorities := p.config().GetCacert().GetValue(); authorities != "" {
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
