package send

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outlast-run/outlast/services/internal/notice"
)

// slackErrors are the only answers that are quoted, since a server may echo the URL or a header.
var slackErrors = []string{
	"action_prohibited", "channel_is_archived", "channel_not_found", "invalid_payload", "invalid_token", "no_active_hooks",
	"no_service", "no_service_id", "no_team", "no_text", "posting_to_general_channel_denied", "team_disabled", "user_not_found",
}

func (e Envelope) post(ctx context.Context) Report {
	config := e.config()
	request, err := http.NewRequestWithContext(ctx, cmp.Or(config.GetHttpMethod(), http.MethodPost), config.GetUrl().GetValue(), strings.NewReader(e.Text.Body))
	if err != nil {
		return refused(errors.New("the template has no valid URL; apply it again"))
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Outlast")
	request.Header.Set("X-Outlast-Delivery", e.Message.ID())
	request.Header.Set("X-Outlast-Event", e.Message.Event.String())
	for name, value := range config.GetHeaders() {
		request.Header.Set(name, value.GetValue())
	}
	if config.GetUsername() != "" {
		request.SetBasicAuth(config.GetUsername(), config.GetPassword().GetValue())
	}
	// The transport names the server, which is the proxy's in one handshake.
	response, err := e.Allowed.Do(request, e.trust(""))
	if err != nil {
		return unreached(err)
	}
	defer response.Body.Close()
	return judge(request.URL.Hostname(), response, time.Now())
}

func judge(host string, response *http.Response, now time.Time) Report {
	code := response.StatusCode
	if code/100 == 2 {
		return Report{Outcome: notice.Sent}
	}
	report := Report{Outcome: notice.Refused, Explanation: strings.TrimSpace(fmt.Sprintf("%s answered %d %s", host, code, http.StatusText(code)))}
	switch {
	case code >= 500 || code == http.StatusRequestTimeout || code == http.StatusTooEarly || code == http.StatusTooManyRequests:
		report.Outcome, report.RetryAfter = notice.Failed, retryAfter(response.Header.Get("Retry-After"), now)
	case code/100 == 3:
		report.Explanation += ", and no redirect is followed; give the template the final URL"
	default:
		if said, _ := io.ReadAll(io.LimitReader(response.Body, 64)); slices.Contains(slackErrors, strings.TrimSpace(string(said))) {
			report.Explanation += ": " + strings.TrimSpace(string(said))
		}
	}
	return report
}

func retryAfter(header string, now time.Time) time.Duration {
	if at, err := http.ParseTime(header); err == nil {
		return max(0, at.Sub(now))
	}
	seconds, _ := strconv.ParseUint(header, 10, 64) // Too large a number gives the largest, and nonsense 0.
	return time.Duration(min(seconds, math.MaxInt32)) * time.Second
}
