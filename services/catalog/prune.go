package catalog

import (
	"context"

	"github.com/dustin/go-humanize/english"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/catalog/internal/rules"
)

// pruneScope comes before the catalog is read, as what a prune would delete is not for every caller to know.
func pruneScope(ctx context.Context, request *outlastv1.ApplyRequest) ([]string, error) {
	organizations, err := rules.PruneScope(request)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	for _, organization := range organizations {
		if err := access.Of(ctx).Require(access.Admin, access.Whole(organization)); err != nil {
			return nil, err
		}
	}
	return organizations, nil
}

// checkPrune refuses one that is more likely a slip than meant.
func checkPrune(ctx context.Context, tx *journal.Tx, request *outlastv1.ApplyRequest, plan *rules.Plan, organizations []string) error {
	for _, organization := range organizations {
		if len(request.PruneOrganizations) == 0 && plan.PrunesAll(organization) {
			return status.Errorf(codes.FailedPrecondition, "the files have nothing that is stored in organization %.80q, so prune would delete all of it (%s); "+
				"check their paths, or confirm it with --organization %.80[1]q", organization, english.Plural(len(plan.Pruned()), "definition", ""))
		}
		if !access.Of(ctx).IsSuperuser() && !rightsAfter(ctx, tx, plan).Has(access.Admin, access.Whole(organization)) {
			return status.Errorf(codes.FailedPrecondition, "after this prune you would no longer be an admin of organization %.80q; "+
				"keep the definitions that make you one in the files, or have another admin prune it", organization)
		}
	}
	return nil
}

func rightsAfter(ctx context.Context, tx *journal.Tx, plan *rules.Plan) *access.Rights {
	caller := rpc.Caller(ctx)
	return access.NewRoster(plan.After()).Rights(caller, record.OIDCUsers.Get(tx, caller).GetGroups())
}
