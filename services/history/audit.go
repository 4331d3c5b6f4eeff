package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/audit"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/history/internal/store"
)

type auditServer struct {
	outlastv1.UnimplementedAuditServiceServer
	projection *projection
}

func (s *auditServer) ListAuditEntries(ctx context.Context, request *outlastv1.ListAuditEntriesRequest) (*outlastv1.ListAuditEntriesResponse, error) {
	organizations, err := auditable(access.Of(ctx), request.Organization)
	if err != nil {
		return nil, err
	}
	filter, err := auditFilter(request)
	if err != nil {
		return nil, err
	}
	size, err := rpc.PageSize(request.PageSize, defaultPageSize, maxPageSize)
	if err != nil {
		return nil, err
	}
	if err := s.projection.journal.Sync(ctx); err != nil {
		return nil, err
	}
	stored, err := s.projection.current(ctx)
	if err != nil {
		return nil, err
	}
	// A replica may have yet to forget what retention has cut.
	filter.Organizations, filter.After = organizations, journal.Position(frontOf(s.projection.journal).GetPosition())
	entries, places, err := stored.ListAudit(ctx, filter, size+1)
	if err != nil || len(entries) <= size {
		return &outlastv1.ListAuditEntriesResponse{Entries: entries}, err
	}
	last := places[size-1]
	return &outlastv1.ListAuditEntriesResponse{Entries: entries[:size], NextPageToken: fmt.Sprintf(pageToken, last.Position, last.Number)}, nil
}

// auditable returns the organizations whose entries a caller is to get, or nil for every entry.
func auditable(rights *access.Rights, asked string) ([]string, error) {
	administered := rights.Organizations(access.Admin)
	switch {
	case asked != "" && (rights.SeesAll() || slices.Contains(administered, asked)):
		return []string{asked}, nil
	case rights.SeesAll():
		return nil, nil
	case asked == "" && len(administered) > 0:
		return administered, nil
	}
	return nil, status.Error(codes.PermissionDenied,
		"an organization's audit log is for its admins, system auditors and superusers; ask one of them, or to be made one")
}

func auditFilter(request *outlastv1.ListAuditEntriesRequest) (store.AuditFilter, error) {
	filter := store.AuditFilter{Actor: request.Actor, Action: request.Action, Name: request.Name, Job: request.JobId}
	if request.Since != nil {
		filter.Since = request.Since.AsTime()
	}
	if request.Until != nil {
		filter.Until = request.Until.AsTime()
	}
	if request.Kind != "" {
		// A manifest writes job_template as JobTemplate, and the command line as job-template.
		fold, kinds := strings.NewReplacer("_", "", "-", "").Replace, audit.Kinds()
		i := slices.IndexFunc(kinds, func(kind string) bool { return strings.EqualFold(fold(kind), fold(request.Kind)) })
		if i < 0 {
			return filter, status.Errorf(codes.InvalidArgument, "the kind %.80q is unknown; give one of %s", request.Kind, strings.Join(kinds, ", "))
		}
		filter.Kind = kinds[i]
	}
	token, before := cmp.Or(request.PageToken, "0-0"), &filter.Before
	if _, err := fmt.Sscanf(token, pageToken, &before.Position, &before.Number); err != nil || token != fmt.Sprintf(pageToken, before.Position, before.Number) {
		return filter, status.Error(codes.InvalidArgument, "page_token is not valid; give the next_page_token of the page before")
	}
	return filter, nil
}
