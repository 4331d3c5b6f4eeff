package wording

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/outlast-run/outlast/internal/suggest"
)

const (
	maxPattern = 16 << 10
	maxText    = 1 << 20
)

// shorthands are the fields that are not `job.` and a path in the report.
var shorthands = map[string]string{
	"url": "url", "workflow_url": "workflow_url", "event": "event", "delivery_id": "delivery_id", "message": "message",
	"job_metadata": "@this", "job_friendly_name": "friendly_name", "approval_node_name": "workflow_node",
	"job.summary_fields.inventory.name": "inventory", "job.summary_fields.project.name": "project",
	"job.summary_fields.organization.name": "organization", "job.summary_fields.job_template.name": "name",
	"job.summary_fields.created_by.username": "created_by", "job.summary_fields.schedule.name": "schedule",
}

// fields gives each field's path in the report.
var fields = sync.OnceValue(func() map[string]string {
	paths := maps.Clone(shorthands)
	for name, value := range (report{Approval: &approval{}}).encode().Map() {
		paths["job."+name] = name
		for inner := range value.Map() {
			paths["job."+name+"."+inner] = name + "." + inner
		}
	}
	return paths
})

func (r report) encode() gjson.Result {
	data, _ := json.Marshal(r) // It has no value that JSON lacks.
	return gjson.ParseBytes(data)
}

// A piece of a pattern is some literal text, and then the path of a field, unless it is the last.
type piece struct{ literal, path string }

func parse(pattern string) (pieces []piece, err error) {
	if len(pattern) > maxPattern {
		return nil, fmt.Errorf("takes %d bytes, and the limit is %d; shorten it", len(pattern), maxPattern)
	}
	if strings.Contains(pattern, "{%") {
		return nil, errors.New("has a {% statement, and only plain fields such as {{ job.name }} are filled in; write a message for each event in its place")
	}
	for {
		literal, rest, found := strings.Cut(pattern, "{{")
		if !found {
			return append(pieces, piece{literal: literal}), nil
		}
		name, rest, closed := strings.Cut(rest, "}}")
		name = strings.TrimSpace(name)
		path, known := fields()[name]
		switch {
		case !closed:
			return nil, errors.New("has a {{ with no }} after it; write a field as {{ job.name }}")
		case strings.ContainsAny(name, "|([ "):
			return nil, fmt.Errorf("{{ %.80s }} is more than a field; leave out filters and expressions, as values are escaped without them", name)
		case !known:
			return nil, fmt.Errorf("there is no field %.80q; %s", name, suggest.Or("docs/notifications.md lists them", name, maps.Keys(fields())))
		}
		pieces, pattern = append(pieces, piece{literal, path}), rest
	}
}

// An escape writes a field's value so that it stays text. before is the literal text since the last field.
type escape func(before, path string, value gjson.Result) string

func fill(pattern string, values gjson.Result, escaped escape) (string, error) {
	pieces, err := parse(pattern)
	var text strings.Builder
	for _, p := range pieces {
		if text.WriteString(p.literal); p.path != "" {
			text.WriteString(escaped(p.literal, p.path, values.Get(p.path)))
		}
		if text.Len() > maxText {
			return "", errors.New("comes to more than 1 MiB; use job_metadata and job.hosts less often")
		}
	}
	return text.String(), err
}
