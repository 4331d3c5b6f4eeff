//go:build linux

package probe

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/outlast-run/outlast/internal/testbed/fakemetadata"
)

const drained = ` \| metadata by m`

func (b *bed) watch(server *fakemetadata.Server, fields string) {
	b.configure(fmt.Sprintf("metadata: [{name: m, url: %q, %s}]", server.URL+"/value?key=secret", fields))
}

func TestWhichValuesDrain(t *testing.T) {
	const unanswered = " | unanswered by m | m: "
	for _, test := range []struct {
		fields string
		status int
		body   string
		want   string
	}{
		{"", 200, "TRUE\r\n", `{"m":true} | metadata by m`},
		{"", 200, "off", `{"m":"off"}`},
		{"", 200, "", `{"m":""}`},
		{"", 404, "true", ""},
		{"", 200, "soon", unanswered + `its value "soon" is neither true nor false`},
		{"", 503, "false", unanswered + "its URL answers 503"},
		{"", 302, "false", unanswered + "its URL answers 302"},
		{"", 200, strings.Repeat(" ", maxBody+1), unanswered + "its URL cannot be read: the answer is larger than 1 MiB"},
		{"path: meta.drain", 200, "\uFEFF" + `{"meta": {"drain": "yes"}}`, `{"m":"yes"} | metadata by m`},
		{`path: 'meta.a\.b'`, 200, `{"meta": {"a.b": true}}`, `{"m":true} | metadata by m`},
		{"path: meta.drain", 200, `{"meta": {}}`, ""},
		{"path: meta.drain", 200, `<html>`, unanswered + "its answer is not JSON"},
		{"drain_on: [stop, terminate]", 200, "Terminate", `{"m":"Terminate"} | metadata by m`},
		{"drain_on: [stop]", 200, "true", `{"m":true}`},
		{"drain_unless: [NONE]", 200, "none", `{"m":"none"}`},
		{"drain_unless: [NONE]", 200, "MIGRATE", `{"m":"MIGRATE"} | metadata by m`},
	} {
		t.Run(fmt.Sprintf("%s %d %.20s", test.fields, test.status, test.body), func(t *testing.T) {
			b, server := newBed(t, nil), fakemetadata.Start(t, "")
			server.Set(test.status, test.body)
			b.watch(server, test.fields)
			if strings.HasPrefix(test.want, unanswered) {
				b.comesToShow(regexp.QuoteMeta(test.want) + ".*")
			} else {
				b.comesToShow(regexp.QuoteMeta(test.want))
			}
		})
	}
}

func TestPollingWithATokenThatExpires(t *testing.T) {
	b, server := newBed(t, nil), fakemetadata.Start(t, "true")
	server.ExpireToken()
	b.watch(server, fmt.Sprintf("period: 1, token: {url: %q, headers: {Lifetime: 60}, send_as: Token}", server.URL))
	b.comesToShow(`{"m":true}` + drained)
	server.Set(http.StatusInternalServerError, "false")
	b.comesToShow(`{"m":true}` + drained + ` \| m: its URL answers 500.*`)
	server.ExpireToken()
	server.Set(http.StatusOK, "false")
	b.comesToShow(`{"m":false}`)
}

func TestALongPollNeedsNoPeriod(t *testing.T) {
	b, server := newBed(t, nil), fakemetadata.Start(t, "false")
	b.watch(server, "period: 1h, long_poll: 'after={etag}'")
	for range 3 {
		b.comesToShow(`{"m":false}`)
		server.Set(http.StatusOK, "true")
		b.comesToShow(`{"m":true}` + drained)
		server.Set(http.StatusOK, "false")
	}
}

func TestCheckBeforeClaimClosesThePollingGap(t *testing.T) {
	for status, then := range map[int]string{http.StatusOK: `{"m":true}` + drained, http.StatusBadGateway: `{"m":false} \| unanswered by m \| m: .*502.*`} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			b, server := newBed(t, nil), fakemetadata.Start(t, "false")
			b.watch(server, "period: 1h, check_before_claim: true")
			b.comesToShow(`{"m":false}`)
			assert.True(t, b.AllowsClaim(t.Context()))
			server.Set(status, "true")
			assert.False(t, b.AllowsClaim(t.Context()))
			b.comesToShow(then)
		})
	}
}

func TestAFailureDoesNotShowTheURL(t *testing.T) {
	b, server := newBed(t, nil), fakemetadata.Start(t, "")
	b.configure(fmt.Sprintf("metadata: [{name: m, url: %q}]", strings.Replace(server.URL, "http", "https", 1)+"/?key=secret"))
	b.comesToShow(`.* m: its URL cannot be read.*`)
	assert.NotContains(t, b.shown(), "secret")
}
