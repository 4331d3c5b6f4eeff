package taskmanager

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/survey"
	"github.com/outlast-run/outlast/internal/vars"
)

// addPasswords opens the answers to a survey's password questions, and puts them under the order's other secrets.
func (s *claimServer) addPasswords(ctx context.Context, order *clusterv1.WorkOrder, j *storev1.Job, spec *storev1.JobSpec) error {
	if order.ExtraVars == "" { // Each password has its place there.
		return nil
	}
	frozen, err := s.definitions.Decode(ctx, spec.Template)
	questions := survey.Of(frozen)
	if err != nil || questions.Empty() && len(spec.Passwords) == 0 {
		return err
	}
	scope, err := launch.ScopeOf(ctx, s.blobs, frozen, spec)
	if err != nil {
		return err
	}
	opened, sealed := scope.Unsealed, scope.PasswordsIn(scope.All())
	for _, name := range slices.Sorted(maps.Keys(sealed)) {
		text, err := s.keeper.Open(s.journal, j.Organization, sealed[name])
		if err != nil {
			return err
		}
		opened = opened.Merge(vars.One(name, vars.Text(text)))
	}
	if opened.Len() == 0 {
		return nil
	}
	// The service that launched it may have had no key to check them with.
	if wrong := questions.Wrong(opened, nil); len(wrong) > 0 {
		return status.Errorf(codes.FailedPrecondition, "its survey: %s", survey.Describe(wrong, ". "))
	}
	order.Secrets = cmp.Or(order.Secrets, &clusterv1.Secrets{})
	for _, value := range opened.All() {
		if text, _ := value.AsText(); text != "" {
			order.Secrets.Masked = append(order.Secrets.Masked, text)
		}
	}
	others, err := vars.Parse(order.Secrets.ExtraVars)
	order.Secrets.ExtraVars = questions.Typed(opened).Merge(others).Text()
	return err
}
