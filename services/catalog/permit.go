package catalog

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/services/catalog/internal/rules"
)

// permitChange refuses a caller who may not store some definitions, or delete some others. It comes before any
// other word on them, which could tell of what the caller may not see.
func (s *server) permitChange(ctx context.Context, tx *journal.Tx, plan *rules.Plan, deleted []rules.Key) error {
	caller := callerOf(ctx, tx)
	if err := plan.Permit(caller, deleted); err != nil {
		return status.Error(codes.PermissionDenied, err.Error())
	}
	oidcGroups := func(name string) []string { return record.OIDCUsers.Get(tx, name).GetGroups() }
	if err := plan.CheckAuthors(caller, oidcGroups); err != nil {
		return status.Error(codes.FailedPrecondition, err.Error())
	}
	return nil
}

func callerOf(ctx context.Context, from journal.Reader) rules.Caller {
	name := rpc.Caller(ctx)
	return rules.Caller{Name: name, Rights: access.Of(ctx), Uploaded: func(digest string) bool {
		return slices.Contains(record.Blobs.Get(from, digest).GetUploadedBy(), name)
	}}
}
