package webhook

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/outlast-run/outlast/internal/vars"
)

// An Event is what a delivery tells of.
type Event struct {
	// Type is as its sender names it.
	Type string
	// A later delivery that shares one of the Identities is a repeat.
	Identities []string

	guid    string
	payload json.RawMessage
	// ref is the full name of the branch, tag or request that the event is of. Others, and a deletion, have none.
	ref string
	// revision and statusAPI are what AWX calls the event's ref and its status API.
	revision, statusAPI string
}

// unpack leaves out what has another type than expected, as the same names mean other things in other events.
func (e *Event) unpack(into any) { _ = json.Unmarshal(e.payload, into) }

func (e *Event) readGitHub() {
	var p struct {
		Ref, After  string
		RefType     string `json:"ref_type"`
		PullRequest struct {
			Number      int64
			Head        struct{ SHA string }
			StatusesURL string `json:"statuses_url"`
		} `json:"pull_request"`
		Release struct {
			TagName string `json:"tag_name"`
		}
		Comment struct {
			CommitID string `json:"commit_id"`
		}
		Build struct{ Commit string }
	}
	switch e.unpack(&p); e.Type {
	case "push":
		e.pushed(p.Ref, p.After, p.After)
	case "pull_request":
		e.statusAPI = p.PullRequest.StatusesURL
		fallthrough
	case "pull_request_review", "pull_request_review_comment":
		// Not the branch that it is for or from: a stranger's fork has a main too.
		e.ref, e.revision = fmt.Sprintf("refs/pull/%d/head", p.PullRequest.Number), p.PullRequest.Head.SHA
	case "release":
		e.ref, e.revision = "refs/tags/"+p.Release.TagName, p.Release.TagName
	case "create":
		if e.ref, e.revision = "refs/heads/"+p.Ref, p.Ref; p.RefType == "tag" {
			e.ref = "refs/tags/" + p.Ref
		}
	case "commit_comment":
		e.revision = p.Comment.CommitID
	case "page_build":
		e.revision = p.Build.Commit
	}
}

func (e *Event) readGitLab() {
	var p struct {
		Ref, After, Tag string
		CheckoutSHA     string `json:"checkout_sha"`
		Project         struct {
			ID     int64
			WebURL string `json:"web_url"`
		}
		Attributes struct {
			IID        int64
			LastCommit struct{ ID string } `json:"last_commit"`
		} `json:"object_attributes"`
	}
	switch e.unpack(&p); eventName(e.Type) {
	case "push", "tag_push":
		e.pushed(p.Ref, p.After, p.CheckoutSHA)
	case "merge_request":
		e.ref, e.revision = fmt.Sprintf("refs/merge-requests/%d/head", p.Attributes.IID), p.Attributes.LastCommit.ID
		if site, err := url.Parse(p.Project.WebURL); err == nil && site.Host != "" {
			e.statusAPI = fmt.Sprintf("%s://%s/api/v4/projects/%d/statuses/%s", site.Scheme, site.Host, p.Project.ID, e.revision)
		}
	case "release":
		e.ref = "refs/tags/" + p.Tag
	}
}

// pushed knows a deletion by its new commit, which is all zeros.
func (e *Event) pushed(ref, after, revision string) {
	if after == "" || strings.Trim(after, "0") != "" {
		e.ref, e.revision = ref, revision
	}
}

// Variables returns AWX's, none of which is evaluated as Jinja.
func (e Event) Variables() (vars.Set, error) {
	var fields []string
	for _, prefix := range []string{"awx", "tower"} {
		fields = append(fields, fmt.Sprintf(
			`"%[1]s_webhook_event_type": %[2]s, "%[1]s_webhook_event_guid": %[3]s, "%[1]s_webhook_event_ref": %[4]s, "%[1]s_webhook_status_api": %[5]s, "%[1]s_webhook_payload": %[6]s`,
			prefix, textOrNull(e.Type), textOrNull(e.guid), textOrNull(e.revision), textOrNull(e.statusAPI), e.payload))
	}
	set, err := vars.Parse("{" + strings.Join(fields, ", ") + "}")
	return set.Literal(), err
}

func textOrNull(text string) string {
	var quoted []byte
	if text != "" {
		quoted, _ = json.Marshal(text) // No string fails.
	}
	return cmp.Or(string(quoted), "null")
}
