package launch_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestLimitsOfALaunch(t *testing.T) {
	b := newBed(t)
	b.define("lab", &outlastv1.Inventory{Content: "h"})
	// ofSize gives variables whose stored text takes so many bytes.
	ofSize := func(size int) string { return `{"a":"` + strings.Repeat("x", size-len(`{"a":""}`)) + `"}` }
	defaulting := &outlastv1.Survey{Spec: []*outlastv1.SurveyQuestion{{Variable: "b", Default: &outlastv1.Value{Value: new("y")}}}}
	launching := func(template *outlastv1.JobTemplate, given string) error {
		template.Command, template.AskVariablesOnLaunch = []string{"true"}, true
		_, err := b.request(launch.Request{Origin: b.origin(), Of: b.define("limited", template), ExtraVars: b.variables(given)})
		return err
	}
	for refusal, try := range map[string]func(past int) error{
		"at most 64 KiB and no NUL": func(past int) error {
			_, err := b.try(func(tx *journal.Tx) (*storev1.Job, error) {
				return b.launcher.AdHoc(t.Context(), tx, launch.AdHoc{
					Origin: b.origin(), Module: "shell", Args: strings.Repeat("x", 64<<10+past), Settings: &outlastv1.JobTemplate{Inventory: "lab"},
				})
			})
			return err
		},
		"at most 64 KiB together": func(past int) error {
			asks := &outlastv1.Survey{Spec: []*outlastv1.SurveyQuestion{{Variable: "a", Type: outlastv1.SurveyQuestion_password}, {Variable: "b", Type: outlastv1.SurveyQuestion_password}}}
			return launching(&outlastv1.JobTemplate{SurveySpec: asks}, fmt.Sprintf(`{"a": %q, "b": %q}`, strings.Repeat("x", 32<<10), strings.Repeat("x", 32<<10+past)))
		},
		"exceed 4 MiB": func(past int) error {
			return launching(&outlastv1.JobTemplate{ExtraVars: `{"b":"y"}`}, ofSize(4<<20-len(`,"b":"y"`)+past))
		},
		"and its survey": func(past int) error {
			return launching(&outlastv1.JobTemplate{SurveySpec: defaulting}, ofSize(4<<20-len(`,"b":"y"`)+past))
		},
		"its survey, the variables": func(past int) error {
			return launching(&outlastv1.JobTemplate{SurveySpec: defaulting, ExtraVars: ofSize(4<<20 - len(`,"b":"y"`) + past)}, "")
		},
		"nest at most 32 deep": func(past int) error {
			around := launch.Origin{Now: b.now, For: &storev1.Job{Id: 1000, Depth: int32(30 + past)}, Node: "a"}
			_, err := b.request(launch.Request{Origin: around, Of: b.define("innermost", &outlastv1.WorkflowTemplate{})})
			return err
		},
	} {
		assert.NoError(t, try(0), refusal)
		assert.ErrorContains(t, try(1), refusal)
	}
}

func TestAWalkThroughNestedWorkflowsEndsWithItsCall(t *testing.T) {
	b := newBed(t)
	inner := b.define("inner", &outlastv1.WorkflowTemplate{})
	outer := b.define("outer", &outlastv1.WorkflowTemplate{
		Locks: []string{"db"}, Nodes: []*outlastv1.WorkflowTemplateNode{{Id: "a", Template: inner.Name, TemplateKind: inner.Kind}},
	})
	b.launch(outer) // It takes a block of ids, so that nothing else looks at the context.
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := b.launcher.Create(ended, b.journal.Begin(), launch.Request{Origin: b.origin(), Of: outer})
	assert.ErrorIs(t, err, context.Canceled)
}
