package launch_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func surveyed() *outlastv1.JobTemplate {
	return &outlastv1.JobTemplate{Command: []string{"true"}, ExtraVars: `{"own":1,"n":"own"}`, SurveySpec: &outlastv1.Survey{Spec: []*outlastv1.SurveyQuestion{
		{Variable: "n", Type: outlastv1.SurveyQuestion_integer, Default: &outlastv1.Value{Value: new("2")}, Max: new(5.0)},
		{Variable: "note"},
		{Variable: "pw", Type: outlastv1.SurveyQuestion_password, Required: true},
	}}}
}

func (b *bed) variables(text string) vars.Set {
	set, err := vars.Parse(text)
	require.NoError(b.t, err)
	return set
}

func (b *bed) request(request launch.Request) (*storev1.Job, error) {
	return b.try(func(tx *journal.Tx) (*storev1.Job, error) { return b.launcher.Create(b.t.Context(), tx, request) })
}

func (b *bed) scope(j *storev1.Job, template *outlastv1.JobTemplate) launch.Scope {
	frozen := &outlastv1.Definition{Spec: &outlastv1.Definition_JobTemplate{JobTemplate: template}}
	scope, err := launch.ScopeOf(b.t.Context(), nil, frozen, record.Specs.Get(b.journal, j.Id))
	require.NoError(b.t, err)
	return scope
}

func TestAnswers(t *testing.T) {
	b, template := newBed(t), surveyed()
	ref := b.define("asks", template)
	answering := func(text string) (*storev1.Job, error) {
		return b.request(launch.Request{Origin: b.origin(), Of: ref, ExtraVars: b.variables(text)})
	}
	first, err := answering(`{"pw": "hush", "note": ""}`)
	require.NoError(t, err)
	sealed := record.Specs.Get(b.journal, first.Id).Passwords

	t.Run("take their types and their places", func(t *testing.T) {
		assert.Equal(t, `{"own":1,"n":2,"pw":"$encrypted$","note":""}`, string(b.scope(first, template).Shown().JSON()))
		assert.NotContains(t, record.Specs.Get(b.journal, first.Id).String(), "hush")
		zero, err := answering(`{"n": "0", "pw": ""}`)
		require.NoError(t, err)
		assert.Equal(t, `{"own":1,"n":0,"pw":"$encrypted$"}`, string(b.scope(zero, template).Shown().JSON()))
	})

	t.Run("are refused together", func(t *testing.T) {
		_, err := answering(`{"n": 6, "note": null, "pw": "$encrypted$", "own": 1}`)
		assert.True(t, launch.Refused(err))
		assert.Regexp(t, `"asks":\n"n" is too large.*\n"note" is null.*\n"pw" is required.*\n"own" answers no question`, err)
	})

	t.Run("of a node", func(t *testing.T) {
		node := launch.Request{Origin: launch.Origin{Now: b.now, For: first, Node: "a"}, Of: ref, ExtraData: b.variables(`pw: hush`)}
		_, err := b.request(node)
		assert.ErrorContains(t, err, "move it to survey_passwords")

		node.ExtraData, node.Passwords = b.variables(`note: "{{ 1 + 1 }}"`), sealed
		own, err := b.request(node)
		require.NoError(t, err)
		scope := b.scope(own, template)
		assert.Contains(t, scope.All().Text(), `{"__ansible_unsafe":"{{ 1 + 1 }}"}`)
		assert.Len(t, scope.PasswordsIn(scope.All()), 1)

		node.Artifacts = []*storev1.Artifacts{{Layers: []*storev1.ArtifactLayer{{Text: `{"pw": "left", "n": "3"}`}}}}
		inheriting, err := b.request(node)
		require.NoError(t, err)
		scope = b.scope(inheriting, template)
		assert.Empty(t, scope.PasswordsIn(scope.All()), "the artifact goes over the node's")
		assert.Equal(t, `{"pw":"left"}`, string(scope.Unsealed.JSON()))
		assert.Equal(t, `{"own":1,"n":3,"note":"{{ 1 + 1 }}","pw":"$encrypted$"}`, string(scope.Shown().JSON()))
	})

	t.Run("are sealed for a template deep in a workflow", func(t *testing.T) {
		nodes := func(kind outlastv1.DefinitionKind, name string) []*outlastv1.WorkflowTemplateNode {
			return []*outlastv1.WorkflowTemplateNode{{Id: "a", Template: name, TemplateKind: kind}}
		}
		inner := b.define("inner", &outlastv1.WorkflowTemplate{Nodes: nodes(ref.Kind, ref.Name)})
		outer := b.define("outer", &outlastv1.WorkflowTemplate{Nodes: nodes(inner.Kind, inner.Name), AskVariablesOnLaunch: true})
		run, err := b.request(launch.Request{Origin: b.origin(), Of: outer, ExtraVars: b.variables(`{pw: hush, other: plain}`)})
		require.NoError(t, err)
		spec := record.Specs.Get(b.journal, run.Id)
		assert.Contains(t, spec.Passwords, "pw")
		assert.Contains(t, spec.String(), "plain")
		assert.NotContains(t, spec.String(), "hush")

		_, err = b.request(launch.Request{Origin: launch.Origin{Now: b.now, For: first, Node: "a"}, Of: outer, ExtraVars: b.variables(`pw: hush`)})
		assert.ErrorContains(t, err, "add a password question for it")
	})

	t.Run("in a relaunch", func(t *testing.T) {
		relaunch := func(by string) (*storev1.Job, error) {
			return b.try(func(tx *journal.Tx) (*storev1.Job, error) {
				earlier := &clusterv1.RecallResponse{Job: first, Spec: record.Specs.Get(tx, first.Id)}
				return b.launcher.Relaunch(t.Context(), tx, earlier, nil, launch.Origin{Now: b.now, By: by})
			})
		}
		_, err := relaunch("operator")
		assert.Equal(t, codes.PermissionDenied, status.Code(err))
		again, err := relaunch(first.LaunchedBy)
		require.NoError(t, err)
		assert.Equal(t, sealed["pw"].Sealed, record.Specs.Get(b.journal, again.Id).Passwords["pw"].Sealed)

		template.SurveySpec.Spec[1].Min = new(1.0)
		b.define("asks", template)
		_, err = relaunch(first.LaunchedBy)
		assert.ErrorContains(t, err, `"note" is too short`)
	})

	t.Run("are variables like any once the survey is disabled", func(t *testing.T) {
		template.SurveyEnabled = new(false)
		b.define("asks", template)
		_, err := answering(`n: 1`)
		assert.ErrorContains(t, err, "does not ask for variables")
		plain, err := answering(``)
		require.NoError(t, err)
		assert.Equal(t, `{"own":1,"n":"own"}`, string(b.scope(plain, template).Shown().JSON()))
	})
}
