package notifier

import (
	"fmt"
	"mime"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/testbed/inbox"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestWebTargets(t *testing.T) {
	b := newBed(t)
	web := inbox.StartWeb(t, true)
	try := func(kind, config string) error {
		b.target("web", kind, urlOf(web)+config)
		_, err := b.test("web")
		return err
	}
	trusted := fmt.Sprintf(`cacert {value: %q} `, web.Authority())
	assert.ErrorContains(t, try("webhook", ""), "the certificate of 127.0.0.1 is not trusted")
	require.NoError(t, try("webhook", trusted+`http_method: "PUT" username: "u" password {value: "s3cret"} headers {key: "x-token" value {value: "s3cret"}}`))
	require.NoError(t, try("slack", `disable_ssl_verification: true`))
	hook, chat := web.Taken.All()[0], web.Taken.All()[1]
	assert.Equal(t, []string{"PUT", "/s3cret", "s3cret", "Basic dTpzM2NyZXQ=", "application/json"},
		[]string{hook.Method, hook.Path, hook.Header.Get("X-Token"), hook.Header.Get("Authorization"), hook.Header.Get("Content-Type")})
	assert.True(t, hook.Body.Get("test").Bool())
	assert.NotContains(t, hook.Body.Raw, "s3cret")
	assert.Contains(t, chat.Body.Get("text").String(), "Job 0 (test of web) succeeded")

	web.AnswerWith(http.StatusFound)
	assert.ErrorContains(t, try("slack", trusted), "answered 302 Found, and no redirect is followed")
	web.AnswerBy(func(http.Header, inbox.Request) int {
		<-t.Context().Done()
		return http.StatusOK
	})
	assert.ErrorContains(t, try("slack", trusted+`timeout: 1`), "127.0.0.1 did not answer in time")
}

func mailTo(server *inbox.Mail) string {
	return fmt.Sprintf(`host: "127.0.0.1" port: %d cacert {value: %q} sender: "Outlast <outlast@example.com>" `, server.Port, server.Authority)
}

func TestMailTargets(t *testing.T) {
	b := newBed(t)
	plain, upgrading, secure := inbox.StartMail(t, inbox.Plain), inbox.StartMail(t, inbox.STARTTLS), inbox.StartMail(t, inbox.TLS)
	const ops = `recipients: "ops@example.com" `
	login := ops + fmt.Sprintf(`username: %q password {value: %q} `, inbox.Username, inbox.Password)
	for _, c := range []struct {
		server       *inbox.Mail
		config, want string
	}{
		{plain, ops, ""},
		{upgrading, login + `use_tls: true`, ""},
		{secure, login + `use_ssl: true`, ""},
		{plain, login + `use_tls: true`, "does not offer STARTTLS"},
		{plain, login + `use_ssl: true`, "does not speak TLS"},
		{plain, `recipients: "gone@example.com"`, "refused the recipient <gone@example.com> with 550 5.1.1"},
		{upgrading, ops + `use_tls: true`, "refused the sender with 502"},
		{upgrading, ops + `use_tls: true username: "u" password {value: "s3cret"}`, "refused the connection or the login with 535 5.7.8"},
		{&inbox.Mail{Port: upgrading.Port, Authority: secure.Authority}, login + `use_tls: true`, "is not trusted"},
	} {
		b.target("mail", "email", mailTo(c.server)+c.config)
		before := len(c.server.Taken.All())
		if _, err := b.test("mail"); c.want != "" {
			assert.ErrorContains(t, err, c.want, c.config)
		} else if assert.NoError(t, err, c.config) {
			assert.Len(t, c.server.Taken.All(), before+1)
		}
	}

	// The template's name is in the made-up job's.
	const name = "é\r\nBcc: other@example.com\r\n.\r\n"
	b.target(name, "email", mailTo(plain)+`recipients: ["gone@example.com", "Ops <ops@example.com>"]`)
	remark, err := b.test(name)
	require.NoError(t, err)
	assert.Contains(t, remark, "gone@example.com")
	letter := plain.Taken.All()[1]
	subject, err := new(mime.WordDecoder).DecodeHeader(letter.Header.Get("Subject"))
	require.NoError(t, err)
	assert.Equal(t, "Job 0 (test of é Bcc: other@example.com . ) succeeded", subject)
	assert.Equal(t, []string{"ops@example.com"}, letter.To)
	assert.Empty(t, letter.Header.Get("Bcc"))
}

func TestMailThatIsPutOffIsTriedAgain(t *testing.T) {
	b, server := newBed(t), inbox.StartMail(t, inbox.Plain)
	server.Busy.Store(true)
	b.target("mail", "email", mailTo(server)+`recipients: "ops@example.com"`)
	b.put(1, job.Running, "mail")
	b.await("a try", func() bool {
		return b.list(&outlastv1.ListNotificationsRequest{})[0].Explanation == "127.0.0.1 put off the message with 451 4.3.0"
	})
	server.Busy.Store(false)
	assert.Equal(t, "<"+b.settled("mail")[0].Id+"@example.com>", server.Taken.All()[0].Header.Get("Message-Id"))
}

func TestAFullMailboxHoldsTheOthersBackOnlyAtFirst(t *testing.T) {
	b, server := newBed(t), inbox.StartMail(t, inbox.Plain)
	const putOff = "127.0.0.1 put off the recipient <full@example.com> with 452 4.2.2"
	b.target("some", "email", mailTo(server)+`recipients: ["full@example.com", "ops@example.com"]`)
	b.target("only", "email", mailTo(server)+`recipients: "full@example.com"`)
	_, err := b.test("some")
	assert.ErrorContains(t, err, putOff)

	b.putAt(time.Now().Add(-time.Hour), 1, job.Running, "only", "some")
	sent := b.settled("some")[0]
	assert.Equal(t, outlastv1.Notification_sent, sent.Status)
	assert.Equal(t, putOff, sent.Explanation)
	assert.Equal(t, []string{"ops@example.com"}, server.Taken.Await(1)[0].To)
	b.await("more than one try where nobody takes it", func() bool {
		return b.list(&outlastv1.ListNotificationsRequest{NotificationTemplate: "only"})[0].Tries > 1
	})
}

func TestCallersSeeAndTestOnlyTheirOwn(t *testing.T) {
	b := newBed(t)
	web, _ := b.webhook("hook")
	b.put(1, job.Failed, "hook")
	b.put(2, job.Running, "hook")
	b.settled("hook")
	assert.Len(t, b.list(&outlastv1.ListNotificationsRequest{JobId: 1}), 2)
	assert.Empty(t, b.list(&outlastv1.ListNotificationsRequest{Status: outlastv1.Notification_given_up}))
	assert.Len(t, b.list(&outlastv1.ListNotificationsRequest{JobId: 1, PageSize: 1001}), 2)
	newest := b.list(&outlastv1.ListNotificationsRequest{PageSize: 1})
	require.Len(t, newest, 1)
	assert.EqualValues(t, 2, newest[0].JobId)

	for _, c := range []struct {
		rights *access.Rights
		sees   int
		test   codes.Code
	}{
		{access.Given(access.Admin, access.Whole("default")), 3, codes.OK},
		{access.Given(access.Read, access.Whole("default")), 3, codes.PermissionDenied},
		{access.Given(access.Admin, access.Whole("other")), 0, codes.NotFound},
		{access.Given(access.Admin, record.Ref{Kind: outlastv1.DefinitionKind_job_template, Organization: "default", Name: "deploy"}), 0, codes.NotFound},
	} {
		b.ctx = access.With(rpc.WithCaller(t.Context(), "member"), c.rights)
		assert.Len(t, b.list(&outlastv1.ListNotificationsRequest{}), c.sees)
		_, err := b.test("hook")
		assert.Equal(t, c.test, status.Code(err))
	}
	assert.Len(t, web.Tried.All(), 4)
}
