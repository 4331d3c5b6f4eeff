package gateway

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/metrics"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// echo stands for every service. It keeps the last request, and refuses each call with its method's name.
type echo struct{ request proto.Message }

func (e *echo) Invoke(_ context.Context, method string, request, _ any, _ ...grpc.CallOption) error {
	e.request = request.(proto.Message)
	return status.Error(codes.NotFound, method)
}

func (*echo) NewStream(_ context.Context, _ *grpc.StreamDesc, method string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, status.Error(codes.NotFound, method)
}

// serveREST returns a function that sends a request, such as "GET /v1/jobs", to services.
func serveREST(t *testing.T, services *echo) func(request, body string) *httptest.ResponseRecorder {
	conns := router{}
	for method := range routes {
		conns[method] = services
	}
	handler, err := newRESTHandler(door{conns, newCallTimer(metrics.NewRegistry("gateway", "test")), func(context.Context) (identity, error) { return identity{rights: access.Superuser}, nil }})
	require.NoError(t, err)
	return func(request, body string) *httptest.ResponseRecorder {
		method, path, _ := strings.Cut(request, " ")
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequest(method, path, strings.NewReader(body)))
		return answer
	}
}

func TestEveryRouteReachesItsMethodAndRefusesWhatItWouldIgnore(t *testing.T) {
	text, err := os.ReadFile("../../proto/outlast/v1/http.yaml")
	require.NoError(t, err)
	var config struct {
		HTTP struct{ Rules []map[string]string }
	}
	require.NoError(t, yaml.Unmarshal(text, &config))
	require.NotEmpty(t, config.HTTP.Rules)

	send := serveREST(t, &echo{})
	fill := strings.NewReplacer("{id}", "7", "{kind}", "Lock", "{name}", "a%2Fb")
	for _, rule := range config.HTTP.Rules {
		var route string
		for _, verb := range []string{"get", "post", "delete"} {
			if rule[verb] != "" {
				route = strings.ToUpper(verb) + " " + fill.Replace(rule[verb])
			}
		}
		method := rule["selector"][strings.LastIndex(rule["selector"], ".")+1:]
		assert.Contains(t, send(route, "").Body.String(), "Service/"+method+`"`, route)
		assert.Equal(t, http.StatusBadRequest, send(route+"?stray=1", "").Code, route)
		if rule["body"] != "" {
			assert.Equal(t, http.StatusBadRequest, send(route, `{"stray": 1}`).Code, route)
		}
	}
}

func TestParametersArriveAsTheyWereMeant(t *testing.T) {
	services := &echo{}
	send := serveREST(t, services)
	for _, test := range []struct {
		request, body string
		want          proto.Message
	}{
		{"GET /v1/jobs?kind=AdHocCommand&label=a+b", "", &outlastv1.ListJobsRequest{Kind: outlastv1.JobKind_ad_hoc_command, Label: "a b"}},
		{"GET /v1/jobs/010/hosts?unfinished=true&page_size=", "", &outlastv1.ListHostResultsRequest{Id: 10, Unfinished: true}},
		{"GET /v1/jobs/7/events?attempt=010", "", &outlastv1.ListEventsRequest{Id: 7, Attempt: 10}},
		{"POST /v1/jobs/7:relaunch", `{"failed_hosts": true}`, &outlastv1.RelaunchJobRequest{Id: 7, FailedHosts: true}},
		{"POST /v1/jobs", `{"diff_mode": false, "forks": 0, "priority": null}`, &outlastv1.LaunchJobRequest{DiffMode: new(false), Forks: new(int32(0))}},
		{"POST /v1/ad_hoc_commands", `{"extra_vars": {"a": 1.0}}`, &outlastv1.LaunchAdHocCommandRequest{ExtraVars: `{"a": 1.0}`}},
	} {
		answer := send(test.request, test.body)
		assert.True(t, proto.Equal(test.want, services.request), "%s gave %v: %s", test.request, services.request, answer.Body)
	}

	for request, says := range map[string]string{
		"GET /v1/jobs?kind=workflow":               "give one of job, workflow_job, project_update",
		"GET /v1/jobs/7/hosts?unfinished=yes":      "give true or false",
		"GET /v1/jobs/7/stdout?attempt=4294967297": "give a whole number of up to 32 bits",
		"GET /v1/jobs/x/why":                       "give a whole number",
		"POST /v1/jobs/7:relaunch?from_failed=1":   "as JSON in the body",
	} {
		answer := send(request, "")
		assert.Equal(t, http.StatusBadRequest, answer.Code, request)
		assert.Contains(t, answer.Body.String(), says, request)
	}
}
