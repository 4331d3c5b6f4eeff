package taskmanager

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const maxRequestID = 200

// launchRequest is a call that makes one job, however often it is sent with one id.
type launchRequest interface {
	proto.Message
	GetRequestId() string
}

// once answers with the job that a request has already made, or else has create make it.
func (s *jobServer) once(
	ctx context.Context, request launchRequest, variables vars.Set, create func(*journal.Tx, launch.Origin) (*storev1.Job, error),
) (*outlastv1.Job, error) {
	origin, requestID := launch.Origin{By: rpc.Caller(ctx)}, request.GetRequestId()
	if len(requestID) > maxRequestID {
		return nil, status.Errorf(codes.InvalidArgument, "request_id has %d bytes; give at most %d", len(requestID), maxRequestID)
	}
	var fingerprint []byte
	if requestID != "" {
		origin.RequestName, fingerprint = url.PathEscape(origin.By)+"/"+requestID, fingerprintOf(request, variables)
	}

	var id int64
	var launched *storev1.Job
	err := s.journal.Update(ctx, func(tx *journal.Tx) (err error) {
		if requestID != "" {
			if earlier := record.Requests.Get(tx, origin.RequestName); earlier != nil {
				if same, err := s.launcher.Repeats(tx, earlier, fingerprint); err != nil {
					return err
				} else if !same {
					return status.Errorf(codes.AlreadyExists,
						"request id %q already launched job %d, with another request; use a new id for a new launch", requestID, earlier.JobId)
				}
				id, launched = earlier.JobId, record.Jobs.Get(s.journal, earlier.JobId)
				return nil
			}
		}
		if err := s.launcher.CheckRoom(ctx); err != nil {
			return err
		}
		origin.Now = time.Now()
		if launched, err = create(tx, origin); err == nil && requestID != "" {
			err = s.launcher.Remember(tx, launched, fingerprint)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.summarize(ctx, id, launched)
}

// fingerprintOf is stored, so it must not change between releases: it covers only the fields that are
// given, by number. Variables count by their meaning, not their spelling.
func fingerprintOf(request launchRequest, variables vars.Set) []byte {
	message := request.ProtoReflect()
	var given []string
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Name() == "extra_vars" || field.Name() == "survey_answers":
		case field.IsList():
			for i := range value.List().Len() {
				given = append(given, fmt.Sprintf("%d[%d]=%q", field.Number(), i, value.List().Get(i).String()))
			}
		default:
			given = append(given, fmt.Sprintf("%d=%q", field.Number(), value.String()))
		}
		return true
	})
	slices.Sort(given)
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s", message.Descriptor().Name(), given, variables.Text()))
	return sum[:16] // Half is enough, and stays in memory for a day.
}

// readVariables reads those of a launch, which are never evaluated as Jinja.
func readVariables(field, text string) (vars.Set, error) {
	variables, err := vars.Parse(text)
	if err != nil {
		return variables, status.Errorf(codes.InvalidArgument, "%s: %v", field, err)
	}
	return variables.Literal(), nil
}
