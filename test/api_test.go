package test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	_ "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1" // the agents' service, for the registry
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestEveryMethodIsServedAndNeedsAToken(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	reflection, err := reflectionv1.NewServerReflectionClient(o.conn).ServerReflectionInfo(t.Context())
	require.NoError(t, err)
	require.NoError(t, reflection.Send(&reflectionv1.ServerReflectionRequest{MessageRequest: &reflectionv1.ServerReflectionRequest_ListServices{}}))
	listed, err := reflection.Recv()
	require.NoError(t, err)

	tokenless := []string{
		outlastv1.AccountService_BeginLogin_FullMethodName, outlastv1.AccountService_Login_FullMethodName, outlastv1.WebhookService_DeliverWebhook_FullMethodName,
	}
	walked := 0
	for _, service := range listed.GetListServicesResponse().Service {
		if !strings.HasPrefix(service.Name, "outlast.") {
			continue
		}
		descriptor, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.Name))
		require.NoError(t, err)
		methods := descriptor.(protoreflect.ServiceDescriptor).Methods()
		for i := range methods.Len() {
			name := fmt.Sprintf("/%s/%s", service.Name, methods.Get(i).Name())
			for ctx, refused := range map[context.Context]bool{t.Context(): true, o.ctx: false} {
				stream, err := o.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, name)
				require.NoError(t, err)
				_ = stream.SendMsg(&emptypb.Empty{})
				code := status.Code(stream.RecvMsg(&emptypb.Empty{}))
				assert.Equal(t, refused && !slices.Contains(tokenless, name), code == codes.Unauthenticated, name)
				assert.NotContains(t, []codes.Code{codes.Unimplemented, codes.Unavailable}, code, name)
			}
			walked++
		}
	}
	assert.Greater(t, walked, 15)

	for path, open := range map[string]bool{"/healthz": true, "/readyz": true, "/metrics": false, "/debug/pprof/heap": false, "/v1/jobs": false, "/v1/jobs/1/stdout": false} {
		for _, token := range []string{"", "wrong"} {
			result := o.restAs(token, "GET", path, "")
			assert.Equal(t, open, result.status != http.StatusUnauthorized, path)
			assert.Equal(t, open, result.header.Get("WWW-Authenticate") != "Bearer", path)
		}
	}
	assert.Equal(t, http.StatusUnauthorized, o.restAs("", "POST", "/v1/jobs", "not JSON").status, "the token comes first")
	assert.Contains(t, o.rest("GET", "/metrics", "").body, `outlast_gateway_call_duration_seconds_count{code="Unauthenticated",method="ListJobs",service="up",version=`)
}

func TestRESTRefusals(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	o.write("site/play.yml", "[]")
	o.apply(`
{kind: Project, name: site, path: site}
---
{kind: JobTemplate, name: strict, project: site, playbook: play.yml}
---
{kind: JobTemplate, name: open, project: site, playbook: play.yml, limit: web1, ask_limit_on_launch: true, ask_variables_on_launch: true}
---
{kind: JobTemplate, name: twin, command: ["true"]}
---
{kind: JobTemplate, name: twin, organization: ops, command: ["true"]}`)
	require.Equal(t, 200, o.rest("POST", "/v1/jobs", `{"template": "twin", "organization": "ops", "request_id": "r"}`).status)

	for _, test := range []struct {
		request, body string
		status        int
		says          string
	}{
		{"POST /v1/jobs", ``, 400, "template is missing"},
		{"POST /v1/jobs", `{"template": "absent"}`, 404, "no job template or workflow template named"},
		{"POST /v1/jobs", `{"template": "twin"}`, 400, "could mean the job template in organization"},
		{"POST /v1/jobs", `{"template": "open", "extra_var": {}}`, 400, "extra_vars"},
		{"POST /v1/jobs", `{"template": "open", "extra_vars": "[1]"}`, 400, "extra_vars: "},
		{"POST /v1/jobs", `{"template": "open", "extra_vars": {"a": "` + strings.Repeat("x", 5<<20) + `"}}`, 400, "4 MiB"},
		{"POST /v1/jobs", `{"template": "open", "limit": ""}`, 400, "an empty limit"},
		{"POST /v1/jobs", `{"template": "open", "limit": " , "}`, 400, "an empty limit"},
		{"POST /v1/jobs", `{"template": "strict", "limit": "web1"}`, 400, "ask_limit_on_launch"},
		{"POST /v1/jobs", `{"template": "strict", "extra_vars": {"a": 1}}`, 400, "ask_variables_on_launch"},
		{"POST /v1/jobs", `{"template": "strict", "job_tags": "a"}`, 400, "ask_tags_on_launch"},
		{"POST /v1/jobs", `{"template": "strict", "job_type": "check"}`, 400, "ask_job_type_on_launch"},
		{"POST /v1/jobs", `{"template": "strict", "request_id": "r"}`, 409, "with another request"},
		{"GET /v1/jobs/999", ``, 404, "there is no job 999"},
		{"GET /v1/jobs/999/stdout", ``, 404, "there is no job 999"},
		{"GET /v1/jobs/999/events", ``, 404, "there is no job 999"},
		{"POST /v1/jobs/999:cancel", ``, 404, "there is no job 999"},
		{"GET /v1/jobs?staus=failed", ``, 400, "staus"},
		{"GET /v1/jobs?status=done", ``, 400, "give one of pending, waiting"},
		{"GET /v1/jobs?page_token=x", ``, 400, "page_token"},
		{"GET /v1/jobs?page_token=1-1zz", ``, 400, "page_token"},
		{"GET /v1/jobs?template=%FF", ``, 400, "UTF-8"},
		{"GET /v1/jobs/abc", ``, 400, "a whole number"},
		{"POST /v1/jobs?limit=web1", `{"template": "strict"}`, 400, "no query parameter"},
		{"POST /v1/jobs", `{"template": "strct"}`, 404, `did you mean "strict"`},
		{"POST /v1/jobs", `{"template": "` + strings.Repeat("x", 20<<20) + `"}`, 400, "at most 512 bytes"},
		{"GET /v2/jobs", ``, 404, "no route"},
	} {
		method, path, _ := strings.Cut(test.request, " ")
		result := o.rest(method, path, test.body)
		var refusal struct{ Message string }
		assert.NoError(t, json.Unmarshal([]byte(result.body), &refusal), result.body)
		assert.Equal(t, test.status, result.status, refusal.Message)
		assert.Contains(t, refusal.Message, test.says)
	}
	assert.Equal(t, 1, strings.Count(o.rest("GET", "/v1/jobs", "").body, `"id"`), "a refused launch makes no job")
}

func TestListingPagesAndFilters(t *testing.T) {
	t.Parallel()
	o := startUp(t, "--no-agent")
	o.apply("{kind: JobTemplate, name: a, command: [a]}\n---\n{kind: JobTemplate, name: b/ü, command: [b]}")
	for _, template := range []string{"a", "b/ü", "a", "b/ü", "a"} {
		o.launch(template)
	}
	assert.Contains(t, o.rest("POST", "/v1/jobs/3:cancel", "").body, `"status":"canceled"`)
	assert.Contains(t, o.rest("GET", "/v1/definitions/JobTemplate/b%2F%C3%BC", "").body, `"command":["b"]`)

	list := func(query string) (ids []int64) {
		for token := ""; ; {
			var page struct {
				Jobs          []struct{ ID int64 }
				NextPageToken string `json:"next_page_token"`
			}
			require.NoError(t, json.Unmarshal([]byte(o.rest("GET", "/v1/jobs?"+query+"&page_token="+token, "").body), &page))
			for _, j := range page.Jobs {
				ids = append(ids, j.ID)
			}
			if token = page.NextPageToken; token == "" {
				return ids
			}
		}
	}
	assert.Equal(t, []int64{5, 4, 3, 2, 1}, list("status=&template=&page_size=2"))
	assert.Equal(t, []int64{5, 1}, list("status=pending&template=a&page_size=1"))
	assert.Equal(t, []int64{4, 2}, list("template=b%2F%C3%BC"))
}

func TestOutputIsFollowedLiveAndReadFromAnyOffset(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(`{kind: JobTemplate, name: talk, command: [sh, -c, 'printf "first\0\377"; ` + gate("go") + `; seq 1000000']}`)
	id := o.launch("talk")
	stream, err := o.jobs.ReadOutput(o.ctx, &outlastv1.ReadOutputRequest{Id: id, Follow: true})
	require.NoError(t, err)
	var followed []byte
	for {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		if followed = append(followed, response.Data...); string(followed) == "first\x00\xff" {
			o.open("go")
		}
	}
	assert.Equal(t, outlastv1.JobStatus_successful, o.job(id).Status, "following ends with the job")

	want := []byte("first\x00\xff")
	for i := 1; i <= 1000000; i++ {
		want = fmt.Appendln(want, i)
	}
	require.True(t, string(want) == string(followed))
	for _, offset := range []int{0, 6, 7, 3_000_000, len(want) - 1, len(want), len(want) + 1} {
		got := o.rest("GET", fmt.Sprintf("/v1/jobs/%d/stdout?offset=%d", id, offset), "")
		require.True(t, string(want[min(offset, len(want)):]) == got.body, "from offset %d", offset)
	}

	var text strings.Builder
	request := &outlastv1.ListEventsRequest{Id: id, PageSize: 7}
	for counter, line := int64(0), int64(0); ; {
		page, err := o.jobs.ListEvents(o.ctx, request)
		require.NoError(t, err)
		for _, event := range page.Events {
			require.Equal(t, []int64{counter + 1, line}, []int64{event.Counter, event.StartLine})
			counter, line = event.Counter, event.EndLine
			text.WriteString(event.Stdout)
		}
		if request.PageToken = page.NextPageToken; page.NextPageToken == "" {
			break
		}
	}
	assert.True(t, strings.ToValidUTF8(string(want), "\uFFFD") == text.String(), "the events hold all the output")
}
