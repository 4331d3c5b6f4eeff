package test

import (
	"net/http"
	"regexp"
	"strings"
)

var ownLabels = regexp.MustCompile(`,?\b(service|version)="[^"]*"`)

// plainMetrics is the gateway's page, less the labels that every series has.
func (o *installation) plainMetrics() string {
	return strings.NewReplacer("{}", "", "{,}", "").Replace(ownLabels.ReplaceAllString(o.rest(http.MethodGet, "/metrics", "").body, ""))
}
