//go:build linux

package probe

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/outlast-run/outlast/internal/manifest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const maxProbes = 16

var probeName = regexp.MustCompile(`^[A-Za-z][\w-]{0,63}$`)

// Check finds what is wrong with a config's hooks and metadata. A board takes only one that has passed.
func Check(config *outlastv1.AgentConfig, fail manifest.Fail) {
	if count := len(config.Hooks) + len(config.Metadata); count > maxProbes {
		fail("hooks", "there are %d hooks and metadata together, and the limit is %d; let one hook print several attributes", count, maxProbes)
		return
	}
	taken := map[string]bool{}
	within := func(list string, i int, s spec) checker {
		c := checker(func(field, format string, args ...any) {
			fail(fmt.Sprintf("%s[%d].%s", list, i, field), format, args...)
		})
		if name := s.GetName(); !probeName.MatchString(name) {
			c("name", "must be a letter and then up to 63 letters, digits, _ and -; give it one such as disk")
		} else if taken[name] {
			c("name", "another hook or metadata is named %s; give each its own", name)
		}
		taken[s.GetName()] = true
		return c
	}
	for i, hook := range config.Hooks {
		within("hooks", i, hook).hook(hook)
	}
	for i, metadata := range config.Metadata {
		within("metadata", i, metadata).metadata(metadata)
	}
}

type checker manifest.Fail

func (c checker) hook(hook *outlastv1.Hook) {
	if len(hook.Command) == 0 || hook.Command[0] == "" {
		c("command", "missing; give a program and its arguments, as in [./check-disk, /var]")
	}
	if hook.Period != 0 && !isPeriodic(hook) {
		c("period", "applies only to a periodic hook; remove it, or the `mode`")
	}
	c.span("period", hook.Period)
	c.span("timeout", hook.Timeout)
}

func (c checker) metadata(metadata *outlastv1.Metadata) {
	c.request("", metadata.Url, metadata.Headers)
	c.span("period", metadata.Period)
	if strings.IndexAny(metadata.Path, "$/.") == 0 || strings.Contains(metadata.Path, "[") {
		c("path", "would never be found; write keys and indexes with dots between them, as in meta.drain or events.0.code")
	}
	if len(metadata.DrainOn) > 0 && len(metadata.DrainUnless) > 0 {
		c("drain_unless", "cannot stand beside `drain_on`; keep one of the two")
	}
	if _, err := url.ParseQuery(metadata.LongPoll); err != nil || metadata.LongPoll != "" && !strings.Contains(metadata.LongPoll, "=") {
		c("long_poll", "is not a query; give the one that makes the server wait, as in wait_for_change=true&last_etag={etag}")
	}
	if token := metadata.Token; token != nil {
		c.request("token.", token.Url, token.Headers)
		if !httpguts.ValidHeaderFieldName(token.SendAs) {
			c("token.send_as", "must name the header that carries the token")
		}
	}
}

func (c checker) span(field string, count int32) {
	if count < 0 {
		c(field, "is negative; give a duration such as 30s, or leave it out")
	}
}

// request repeats no value, as any may be a secret.
func (c checker) request(at, address string, headers map[string]string) {
	if parsed, err := url.Parse(address); err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" {
		c(at+"url", "must be a whole URL that starts with http:// or https://; there is no default")
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(headers[name]) {
			c(at+"headers."+name, "cannot be sent as a header; take spaces out of its name, and line breaks out of its value")
		}
	}
}
