package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/apijson"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	restgen "github.com/outlast-run/outlast/services/gateway/internal/restgen"
)

// newRESTHandler serves the routes of proto/outlast/v1/http.yaml through the door.
func newRESTHandler(d door) (http.Handler, error) {
	mux := runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, &jsonMarshaler{}),
		runtime.WithMiddlewares(checkParameters),
		// A name may hold a slash, sent as %2F.
		runtime.WithUnescapingMode(runtime.UnescapingModeAllExceptReserved),
		// Otherwise `curl -d`, which says that it sends a form, could have its POST taken for a GET.
		runtime.WithDisablePathLengthFallback(),
		runtime.WithOutgoingHeaderMatcher(func(string) (string, bool) { return "", false }),
		runtime.WithErrorHandler(func(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, _ *http.Request, err error) {
			refuse(w, err)
		}),
		runtime.WithRoutingErrorHandler(func(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, code int) {
			writeStatus(w, code, status.Newf(codes.NotFound, "there is no route %s %s", r.Method, r.URL.EscapedPath()))
		}),
	)
	jobs := outlastv1.NewJobServiceClient(d)
	err := errors.Join(
		restgen.RegisterJobServiceHandlerClient(context.Background(), mux, jobs),
		restgen.RegisterQueueServiceHandlerClient(context.Background(), mux, outlastv1.NewQueueServiceClient(d)),
		restgen.RegisterCatalogServiceHandlerClient(context.Background(), mux, outlastv1.NewCatalogServiceClient(d)),
		restgen.RegisterNodeServiceHandlerClient(context.Background(), mux, outlastv1.NewNodeServiceClient(d)),
		restgen.RegisterJoinTokenServiceHandlerClient(context.Background(), mux, outlastv1.NewJoinTokenServiceClient(d)),
		restgen.RegisterReplicaServiceHandlerClient(context.Background(), mux, outlastv1.NewReplicaServiceClient(d)),
		restgen.RegisterDoctorServiceHandlerClient(context.Background(), mux, outlastv1.NewDoctorServiceClient(d)),
		restgen.RegisterAccountServiceHandlerClient(context.Background(), mux, outlastv1.NewAccountServiceClient(d)),
		restgen.RegisterAccessServiceHandlerClient(context.Background(), mux, outlastv1.NewAccessServiceClient(d)),
		restgen.RegisterKeyServiceHandlerClient(context.Background(), mux, outlastv1.NewKeyServiceClient(d)),
		restgen.RegisterAuditServiceHandlerClient(context.Background(), mux, outlastv1.NewAuditServiceClient(d)),
		restgen.RegisterScheduleServiceHandlerClient(context.Background(), mux, outlastv1.NewScheduleServiceClient(d)),
		restgen.RegisterWebhookServiceHandlerClient(context.Background(), mux, outlastv1.NewWebhookServiceClient(d)),
		restgen.RegisterNotificationServiceHandlerClient(context.Background(), mux, outlastv1.NewNotificationServiceClient(d)),
		// Added last, it takes the place of the generated route, which would wrap the bytes in JSON.
		mux.HandlePath(http.MethodGet, "/v1/jobs/{id}/stdout", func(w http.ResponseWriter, r *http.Request, path map[string]string) {
			if err := writeOutput(w, r, jobs, path["id"]); err != nil {
				refuse(w, err)
			}
		}),
	)
	return http.MaxBytesHandler(mux, rpc.MaxMessageBytes), err
}

func refuse(w http.ResponseWriter, err error) {
	writeStatus(w, runtime.HTTPStatusFromCode(status.Code(err)), status.Convert(err))
}

func writeStatus(w http.ResponseWriter, code int, refusal *status.Status) {
	if code == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	// It fails only if the caller has left.
	_ = json.NewEncoder(w).Encode(struct {
		Code    codes.Code `json:"code"`
		Message string     `json:"message"`
	}{refusal.Code(), refusal.Message()})
}

// writeOutput returns an error only if it has written nothing.
func writeOutput(w http.ResponseWriter, r *http.Request, jobs outlastv1.JobServiceClient, id string) error {
	request := &outlastv1.ReadOutputRequest{}
	query := r.URL.Query()
	query.Set("id", id)
	if err := runtime.PopulateQueryParameters(request, query, utilities.NewDoubleArray(nil)); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	stream, err := jobs.ReadOutput(withAuthorization(r.Context(), r.Header.Values("Authorization")), request)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	for begun := false; ; begun = true {
		response, err := stream.Recv()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && !begun:
			return err
		case err != nil:
			// Breaking the connection is the only way left to say that the body is not whole.
			panic(http.ErrAbortHandler)
		}
		// A write fails only if the caller has left, which ends the stream too.
		_, _ = w.Write(response.Data)
		_ = http.NewResponseController(w).Flush()
	}
}

// jsonMarshaler reads and writes messages with internal/apijson.
type jsonMarshaler struct{ runtime.JSONBuiltin }

func (m *jsonMarshaler) Marshal(v any) ([]byte, error) {
	message, ok := v.(proto.Message)
	if !ok {
		return m.JSONBuiltin.Marshal(v)
	}
	data, err := apijson.Marshal(message)
	return append(data, '\n'), err
}

func (*jsonMarshaler) NewDecoder(r io.Reader) runtime.Decoder {
	return runtime.DecoderFunc(func(v any) error {
		data, err := io.ReadAll(r)
		if err != nil {
			return fmt.Errorf("read the body, of at most 64 MiB: %w", err)
		}
		return apijson.Unmarshal(data, v.(proto.Message))
	})
}
