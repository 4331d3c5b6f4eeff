package send

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"regexp"
	"strings"
	"time"

	"github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"github.com/outlast-run/outlast/internal/outbound"
	"github.com/outlast-run/outlast/services/internal/notice"
)

// waitForAll is how long after its event a recipient that is put off, as with a full mailbox, holds a message back from the others.
const waitForAll = time.Minute

// enhancedStatus is the part of a server's answer that tells most, and can hold no secret.
var enhancedStatus = regexp.MustCompile(`^[245]\.\d{1,3}\.\d{1,3}\b`)

func (e Envelope) mail(ctx context.Context) Report {
	letter, err := e.letter()
	if err != nil {
		return refused(err)
	}
	session, err := e.connect(ctx)
	if err != nil {
		return e.mailFailure(ctx, "the connection or the login", err)
	}
	defer func() { _ = session.Quit() }() // By then the message is taken, or not.

	sender, _ := letter.GetSender(false)
	if err := session.Mail(sender); err != nil {
		return e.mailFailure(ctx, "the sender", err)
	}
	// The library's own Send would let one closed mailbox silence all the others.
	recipients, _ := letter.GetRecipients()
	var refusals []string
	ifNobodyTakesIt := notice.Refused
	for _, recipient := range recipients {
		if err := session.Rcpt(recipient); err != nil {
			report := e.mailFailure(ctx, "the recipient "+recipient, err)
			if report.Outcome == notice.Failed {
				if _, answered := errors.AsType[*textproto.Error](err); !answered || time.Since(e.Message.At) < waitForAll {
					return report
				}
				ifNobodyTakesIt = notice.Failed
			}
			refusals = append(refusals, report.Explanation)
		}
	}
	if len(refusals) == len(recipients) {
		return Report{Outcome: ifNobodyTakesIt, Explanation: strings.Join(refusals, "; ")}
	}
	if err := write(session, letter); err != nil {
		return e.mailFailure(ctx, "the message", err)
	}
	return Report{Outcome: notice.Sent, Explanation: strings.Join(refusals, "; ")}
}

func (e Envelope) letter() (*mail.Msg, error) {
	letter := mail.NewMsg(mail.WithNoDefaultUserAgent())
	if err := errors.Join(letter.From(e.config().GetSender()), letter.To(e.config().GetRecipients()...)); err != nil {
		return nil, err
	}
	sender := letter.GetFrom()[0].Address
	letter.SetMessageIDWithValue(e.Message.ID() + sender[strings.LastIndex(sender, "@"):])
	letter.SetGenHeader("Auto-Submitted", "auto-generated")
	letter.SetGenHeader("X-Outlast-Event", e.Message.Event.String())
	letter.Subject(e.Text.Subject)
	letter.SetBodyString(mail.TypeTextPlain, e.Text.Body)
	return letter, nil
}

// connect returns a session whose connection is closed when ctx ends.
func (e Envelope) connect(ctx context.Context) (*smtp.Client, error) {
	config := e.config()
	trust, policy := e.trust(config.GetHost()), mail.NoTLS
	if config.GetUseTls() {
		policy = mail.TLSMandatory
	}
	options := []mail.Option{
		mail.WithTLSPolicy(policy), mail.WithTLSConfig(trust), mail.WithTimeout(notice.MaxTimeout),
		mail.WithDialContextFunc(func(context.Context, string, string) (net.Conn, error) {
			conn, err := e.Allowed.Dial(ctx, config.GetHost(), notice.MailPort(config))
			if err != nil {
				return nil, err
			}
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			if config.GetUseSsl() {
				return tls.Client(conn, trust), nil
			}
			return conn, nil
		}),
	}
	if config.GetUsername() != "" {
		options = append(options, mail.WithUsername(config.GetUsername()), mail.WithPassword(config.GetPassword().GetValue()),
			mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin))
	}
	client, err := mail.NewClient(config.GetHost(), options...)
	if err != nil {
		return nil, err
	}
	return client.DialToSMTPClientWithContext(ctx)
}

func write(session *smtp.Client, letter *mail.Msg) error {
	data, err := session.Data()
	if err != nil {
		return err
	}
	if _, err := letter.WriteTo(data); err != nil {
		return err
	}
	return data.Close()
}

// mailFailure gives a server's codes and not its words, which may echo the password.
func (e Envelope) mailFailure(ctx context.Context, what string, err error) Report {
	host := e.config().GetHost()
	if answer, ok := errors.AsType[*textproto.Error](err); ok {
		codes := strings.TrimSpace(fmt.Sprint(answer.Code, " ", enhancedStatus.FindString(answer.Msg)))
		if answer.Code >= 500 {
			return refused(fmt.Errorf("%s refused %s with %s", host, what, codes))
		}
		return Report{Outcome: notice.Failed, Explanation: fmt.Sprintf("%s put off %s with %s", host, what, codes)}
	}
	if explained := outbound.Explain(ctx, host, err); explained != nil {
		return unreached(explained)
	}
	// The library has no values for these.
	switch said := err.Error(); {
	case strings.Contains(said, "does not support STARTTLS"):
		return refused(fmt.Errorf("%s does not offer STARTTLS, which use_tls insists on; check the port, or try use_ssl", host))
	case strings.Contains(said, "does not support SMTP AUTH") || errors.Is(err, mail.ErrNoSupportedAuthDiscovered):
		return refused(fmt.Errorf("%s offers no login by password; check the port, or remove username and password", host))
	}
	return Report{Outcome: notice.Failed, Explanation: fmt.Sprintf("the answer of %s was not what SMTP calls for; check the port, use_tls and use_ssl", host)}
}
