package launch

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/survey"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// maxPasswordBytes bounds those of one launch, which its spec's record holds.
const maxPasswordBytes = 64 << 10

// Passwords are sealed answers, by variable.
type Passwords = map[string]*outlastv1.Value

// passwordVariables returns those that answer a password question of a template. If a launch gives a workflow any
// others, it adds those of the templates in it, since a workflow's variables reach them all.
func (d draft) passwordVariables(ctx context.Context, template *outlastv1.Definition, request Request) (variables map[string]bool, err error) {
	var seen map[record.Ref]bool
	if template.GetWorkflowTemplate() != nil && request.ExtraVars.Filter(survey.Of(template).AsksPassword).Len() < request.ExtraVars.Len() {
		seen = map[record.Ref]bool{request.Of: true}
	}
	for next := []*outlastv1.Definition{template}; len(next) > 0; next = next[1:] {
		for _, q := range survey.Of(next[0]).GetSpec() {
			if q.Type != outlastv1.SurveyQuestion_password {
				continue
			}
			if variables == nil {
				variables = map[string]bool{}
			}
			variables[q.Variable] = true
		}
		if seen == nil {
			break
		}
		for _, node := range next[0].GetWorkflowTemplate().GetNodes() {
			if ref := d.ref(node.TemplateKind, node.Template); node.Template != "" && !seen[ref] {
				found, err := d.definitions.Get(ctx, d.journal, ref)
				if err != nil {
					return nil, err
				}
				seen[ref], next = true, append(next, found)
			}
		}
	}
	return variables, nil
}

// seal moves the passwords among some variables into the spec.
func (d draft) seal(given vars.Set, passwords map[string]bool) (vars.Set, error) {
	size := 0
	for name, value := range given.Filter(func(name string) bool { return passwords[name] }).All() {
		text, isText := value.AsText()
		if !isText || survey.IsSealed(value) {
			continue
		}
		if size += len(text); size > maxPasswordBytes {
			return given, refuse("the passwords of a launch take at most %d KiB together; keep a larger secret in a credential", maxPasswordBytes>>10)
		}
		sealed, err := d.keeper.Seal(d.tx, d.job.Organization, text)
		if err != nil {
			return given, err
		}
		d.spec.Passwords[name], given = sealed, given.Merge(vars.One(name, survey.Sealed))
	}
	return given, nil
}

// checkPasswordsOwner keeps a relaunch from lending one caller's secrets to another.
func checkPasswordsOwner(earlier *clusterv1.RecallResponse, by string) error {
	if old := earlier.Job; len(earlier.Spec.GetPasswords()) > 0 && old.LaunchedBy != by {
		return status.Errorf(codes.PermissionDenied,
			"job %d has survey passwords from %s, which nobody else may use; launch %q anew, and give your own", old.Id, old.LaunchedBy, old.Template)
	}
	return nil
}
