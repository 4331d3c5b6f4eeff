package apijson

import (
	"math/rand/v2"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

var requests = []proto.Message{&outlastv1.LoginRequest{}, &outlastv1.LaunchJobRequest{}, &outlastv1.ApplyRequest{}, &outlastv1.ListAuditEntriesRequest{}}

func FuzzUnmarshal(f *testing.F) {
	defining := func(fields string) string {
		return `{"documents": [{"definition": {` + fields + `}, "field_lines": {"a": 1}}]}`
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, data := range []string{
		"", "null", "[]", "\ufeff{\r\n}", `{"username": "operator", "password": "\u00e9\ud83d\udd11"}`, `{"usernme": 1}`,
		`{"template": "t", "extra_vars": {"b": 1.0, "a": [9007199254740993, null]}, "labels": ["x"], "limit": null, "jobType": "check", "forks": "5"}`,
		`{"extra_vars": "a: !unsafe yes"}`, `{"since": "2030-01-31T08:00:00Z", "job_id": 1e3, "action": 2}`,
		defining(`"credential": {"inputs": {"a": "text", "b": 1, "c": {"lookup": {"credential": "vault"}}, "d": {"value": ""}}}`),
		defining(`"job_template": {"env": {"A": "b"}, "survey_spec": {"spec": [{"type": "multiselect", "default": ["a", 1], "min": 1.5}]}}`),
		defining(`"workflow_template": {"nodes": [{"id": "a", "approval": {"timeout": 5}}, null]}, "lock": {}`),
	} {
		f.Add([]byte(data))
		for range min(len(data), 2) {
			damaged := []byte(data)
			damaged[random.IntN(len(damaged))] = `{}[]":,0n`[random.IntN(9)]
			f.Add(damaged)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, kind := range requests {
			got, other := kind.ProtoReflect().New().Interface(), kind.ProtoReflect().New().Interface()
			if err := Unmarshal(data, got); err != nil {
				require.True(t, utf8.ValidString(err.Error()), "a status must be able to carry %q", err)
				continue
			}
			if protojson.Unmarshal(data, other) == nil {
				require.True(t, proto.Equal(other, got), "protobuf's own JSON keeps its meaning: %v is not %v", got, other)
			}
			// Variables are shown in their stored form, so only the second round changes nothing.
			shown := marshal(t, got)
			require.NoError(t, Unmarshal([]byte(shown), other), shown)
			require.Equal(t, shown, marshal(t, other))
		}
	})
}
