package apijson

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/vars"
	v1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

var noon = timestamppb.New(time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC))

func marshal(t *testing.T, m proto.Message) string {
	t.Helper()
	data, err := Marshal(m)
	require.NoError(t, err)
	require.True(t, json.Valid(data), "not JSON: %.200s", data)
	return string(data)
}

func TestMarshal(t *testing.T) {
	tests := map[string]struct {
		message proto.Message
		want    string
	}{
		"defaults are shown, but not unset fields or unspecified enums": {
			&v1.LaunchJobRequest{},
			`{"template":"","extra_vars":{},"request_id":"","organization":"","instance_groups":[],"labels":[],"credentials":[],"survey_answers":{}}`,
		},
		"optional fields and enums that are set": {
			&v1.LaunchJobRequest{Template: "a_unspecified", Limit: new(""), Kind: v1.DefinitionKind_job_template},
			`{"template":"a_unspecified","extra_vars":{},"request_id":"","organization":"","kind":"job_template","limit":"","instance_groups":[],"labels":[],"credentials":[],"survey_answers":{}}`,
		},
		"an empty list":    {&v1.ListJobsResponse{}, `{"jobs":[],"next_page_token":""}`},
		"an unset message": {&v1.GetJobResponse{}, `{}`},
		"an int64":         {&v1.GetJobRequest{Id: 1<<53 + 1}, `{"id":9007199254740993}`},
		"a time":           {&v1.TimelineEntry{Time: noon, Message: `<"é">`}, `{"time":"2030-01-31T12:00:00Z","event":"","message":"<\"é\">","handlers":[]}`},
		"a map": {
			&v1.Document{FieldLines: map[string]int32{"b": 2, `a", :`: 1}},
			`{"file":"","line":0,"field_lines":{"a\", :":1,"b":2}}`,
		},
		"a well-known message": {noon, `"2030-01-31T12:00:00Z"`},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { assert.Equal(t, test.want, marshal(t, test.message)) })
	}
}

func TestMarshalReachesIntoLists(t *testing.T) {
	got := marshal(t, &v1.ListJobsResponse{Jobs: []*v1.Job{{}, {
		ExitCode:     new(int32(0)),
		Dependencies: []int64{7, 8},
		Nodes:        []*v1.WorkflowNode{{JobId: 9}},
		ExtraVars:    "z: yes\na: 123456789012345678901234567890\nm: 1.0",
		Artifacts:    `{"x":{"__ansible_unsafe":"{{ y }}"}}`,
	}}})
	for _, want := range []string{
		`"exit_code":0`, `"dependencies":[7,8]`, `"job_id":9,`, `"artifacts":{"x":"{{ y }}"}`,
		`"extra_vars":{"z":true,"a":123456789012345678901234567890,"m":1.0}`,
	} {
		assert.Equal(t, 1, strings.Count(got, want), "%s in %s", want, got)
	}
	assert.NotContains(t, got, "status")
}

func TestMarshalEventData(t *testing.T) {
	large := `{"out":"` + strings.Repeat("x", vars.MaxBytes) + `"}`
	for data, want := range map[string]string{
		"":                                      `{}`,
		`{"b": 1e3, "a": "\ud800", "b": "x y"}`: `{"b":1e3,"a":"\ud800","b":"x y"}`,
		`{"a":{"__ansible_unsafe":"x"}}`:        `{"a":{"__ansible_unsafe":"x"}}`,
		`{"a": NaN}`:                            `{"a":"NaN"}`,
		`{"cut": "sho`:                          `"{\"cut\": \"sho"`,
		large:                                   large,
	} {
		got := marshal(t, &v1.Event{EventData: data})
		assert.True(t, strings.Contains(got, `"event_data":`+want+`,`), "want %.80s in %.200s", want, got)
	}
}

func TestUnmarshal(t *testing.T) {
	const object = "{ \"z\": 1.0,\n \"a\": 9007199254740993, \"<\": [1e3, \"\\u00e9\"] }"
	tests := []struct {
		data string
		want proto.Message
	}{
		{`{"extra_vars": ` + object + ` }`, &v1.LaunchJobRequest{ExtraVars: object}},
		{`{"extra_vars": "a: 1\n"}`, &v1.LaunchJobRequest{ExtraVars: "a: 1\n"}},
		{`{"extra_vars": null, "limit": null, "job_tags": ""}`, &v1.LaunchJobRequest{JobTags: new("")}},
		{"\ufeff{\r\n\"requestId\": \"r\"\r\n,\r\n\"job_type\": \"check\"}\r\n", &v1.LaunchJobRequest{RequestId: "r", JobType: v1.JobType_check}},
		{" \n", &v1.LaunchJobRequest{}},
		{`{"id": 9007199254740993, "dependencies": ["1", 2]}`, &v1.Job{Id: 1<<53 + 1, Dependencies: []int64{1, 2}}},
		{
			`{"documents": [{"definition": {"job_template": {"extra_vars": {"a": 1}, "env": {"extra_vars": "x"}}}}]}`,
			&v1.ApplyRequest{Documents: []*v1.Document{{Definition: &v1.Definition{Spec: &v1.Definition_JobTemplate{
				JobTemplate: &v1.JobTemplate{ExtraVars: `{"a": 1}`, Env: map[string]string{"extra_vars": "x"}},
			}}}}},
		},
	}
	for _, test := range tests {
		got := test.want.ProtoReflect().New().Interface()
		require.NoError(t, Unmarshal([]byte(test.data), got), test.data)
		assert.Empty(t, cmp.Diff(test.want, got, protocmp.Transform()), test.data)
	}
}

func TestUnmarshalReadsWhatMarshalWrites(t *testing.T) {
	job := &v1.Job{
		Id: -1, Status: v1.JobStatus_failed, Created: noon, ExtraVars: `{"b":1.0,"a":[]}`, Artifacts: `{"c":null}`,
		Nodes: []*v1.WorkflowNode{{Id: "n", JobId: 3, SuccessNodes: []string{"m"}}},
	}
	got := &v1.Job{Node: "left over"}
	require.NoError(t, Unmarshal([]byte(marshal(t, job)), got))
	assert.Empty(t, cmp.Diff(job, got, protocmp.Transform()))
}

func TestUnmarshalExplains(t *testing.T) {
	launch, job, template := &v1.LaunchJobRequest{}, &v1.Job{}, &v1.JobTemplate{}
	tests := []struct {
		into       proto.Message
		data, want string
	}{
		{launch, `{"extra_var": null}`, `unknown field "extra_var"; did you mean "extra_vars"?`},
		{launch, `{"TEMPLATE": "a"}`, `unknown field "TEMPLATE"; did you mean "template"?`},
		{&v1.GetJobRequest{}, `{"number": 1}`, `unknown field "number"; the fields are id`},
		{&v1.ListNodesRequest{}, `{"a": 1}`, `unknown field "a"; remove it`},
		{job, `{"nodes": [{}, {"jobid": 1}]}`, `unknown field "nodes[1].jobid"; did you mean "job_id"?`},
		{launch, `{"template": 7}`, `"template" must be a string, not 7`},
		{launch, `{"extra_vars": ["secret"]}`, `"extra_vars" must be an object, or a string of JSON or YAML, not a list`},
		{launch, `{"job_type": "dry"}`, `"job_type" must be one of run, check, not "dry"`},
		{launch, `{"request_id": "a", "requestId": "b"}`, `both "request_id" and "requestId" are given; keep one`},
		{&v1.Definition{}, `{"project": {}, "inventory": {}}`, `both "project" and "inventory" are given; keep one`},
		{job, `{"id": 1.5}`, `"id" must be a whole number, not 1.5`},
		{job, `{"nodes": [{"started": "noon"}]}`, `"nodes[0].started" must be a time such as "2030-01-31T08:00:00Z", not "noon"`},
		{job, `{"nodes": [null]}`, `"nodes[0]" must be an object, not null`},
		{template, `{"command": "ls"}`, `"command" must be a list, not "ls"`},
		{template, `{"command": ["sleep", 1]}`, `"command[1]" must be a string, not 1`},
		{template, `{"env": {"A": null}}`, `"env[A]" must be a string, not null`},
		{template, `{"env": {"A": "1", "A": "2"}}`, `duplicate map key "A"`},
		{template, `{"diff_mode": "yes"}`, `"diff_mode" must be true or false, not "yes"`},
		{template, `{"timeout": 4294967296}`, `"timeout" must be a whole number of up to 32 bits, not 4294967296`},
		{launch, ` [1]`, `the JSON must be an object, not a list`},
		{launch, "{\"extra_vars\": {\"a\": \"\xff\"}}", `the JSON is not UTF-8; send it as UTF-8`},
		{launch, "{\n\"template\": deploy}", `line 2 is not valid JSON: invalid character 'd' looking for beginning of value; send one object, such as {"name": "value"}`},
		{launch, `{`, `line 1 is not valid JSON: unexpected end of JSON input; send one object, such as {"name": "value"}`},
	}
	for _, test := range tests {
		assert.EqualError(t, Unmarshal([]byte(test.data), test.into), test.want, test.data)
	}
}

func TestAValueIsItsText(t *testing.T) {
	credential := &v1.Credential{}
	require.NoError(t, Unmarshal([]byte(`{"inputs": {"a": "x\n", "b": true, "c": 1.50, "d": {"value": ""}, "e": {"lookup": {"secret_key": "k"}}}}`), credential))
	assert.Empty(t, cmp.Diff(map[string]*v1.Value{
		"a": {Value: new("x\n")}, "b": {Value: new("true")}, "c": {Value: new("1.50")}, "d": {Value: new("")}, "e": {Lookup: &v1.Lookup{SecretKey: "k"}},
	}, credential.Inputs, protocmp.Transform()))
	shown := marshal(t, credential)
	assert.Contains(t, shown, `"inputs":{"a":"x\n","b":"true","c":"1.50","d":"","e":{"lookup":{"credential":"",`)
	again := &v1.Credential{}
	require.NoError(t, Unmarshal([]byte(shown), again))
	assert.Empty(t, cmp.Diff(credential, again, protocmp.Transform()))

	question := &v1.SurveyQuestion{}
	require.NoError(t, Unmarshal([]byte(`{"default": ["a", 2]}`), question))
	assert.Equal(t, "a\n2", question.Default.GetValue())
}

func TestNoErrorQuotesASecret(t *testing.T) {
	for data, want := range map[string]string{
		`{"inputs": "hunter2"}`:                           `"inputs" must be a list or an object, not a string`,
		`{"inputs": {"p": ["hunter2"]}}`:                  `"inputs[p]" must be a string, or an object`,
		`{"inputs": {"p": {"hunter2": "hunter2"}}}`:       `"inputs[p]" must be a string, or an object`,
		`{"inputs": {"p": {"value": ["hunter2"]}}}`:       `"inputs[p]" must be a string, or an object`,
		`{"inputs": {"p": {"lookup": "hunter2"}}}`:        `"inputs[p]" must be a string, or an object`,
		`{"inputs": {"p": {"lookup": {"secret_ky": 1}}}}`: `did you mean "secret_key"?`,
	} {
		err := Unmarshal([]byte(data), &v1.Credential{})
		require.ErrorContains(t, err, want, data)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
