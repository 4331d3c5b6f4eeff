package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/pkg/apijson"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/rpc"
)

// newRESTHandler serves the routes of proto/outlast/v1/http.yaml through the door.
func newRESTHandler(d door) (http.Handler, error) {
	mux := runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, &jsonMarshaler{}),
		runtime.SetQueryParameterParser(strictQuery{}),
		// A name may hold a slash, sent as %2F.
		runtime.WithUnescapingMode(runtime.UnescapingModeAllExceptReserved),
		// Otherwise `curl -d`, which says that it sends a form, could have its POST taken for a GET.
		runtime.WithDisablePathLengthFallback(),
		runtime.WithOutgoingHeaderMatcher(func(string) (string, bool) { return "", false }),
		runtime.WithErrorHandler(writeError),
		runtime.WithRoutingErrorHandler(func(ctx context.Context, mux *runtime.ServeMux, m runtime.Marshaler, w http.ResponseWriter, r *http.Request, code int) {
			err := status.Errorf(codes.NotFound, "there is no route %s %s", r.Method, r.URL.EscapedPath())
			writeError(ctx, mux, m, w, r, &runtime.HTTPStatusError{HTTPStatus: code, Err: err})
		}),
	)
	jobs := outlastv1.NewJobServiceClient(d)
	err := errors.Join(
		outlastv1.RegisterJobServiceHandlerClient(context.Background(), mux, jobs),
		outlastv1.RegisterCatalogServiceHandlerClient(context.Background(), mux, outlastv1.NewCatalogServiceClient(d)),
		outlastv1.RegisterNodeServiceHandlerClient(context.Background(), mux, outlastv1.NewNodeServiceClient(d)),
		// Added last, it takes the place of the generated route, which would wrap the bytes in JSON.
		mux.HandlePath(http.MethodGet, "/v1/jobs/{id}/stdout", func(w http.ResponseWriter, r *http.Request, path map[string]string) {
			if err := writeOutput(w, r, jobs, path["id"]); err != nil {
				writeError(r.Context(), mux, &jsonMarshaler{}, w, r, err)
			}
		}),
	)
	return http.MaxBytesHandler(mux, rpc.MaxMessageBytes), err
}

func writeError(ctx context.Context, mux *runtime.ServeMux, m runtime.Marshaler, w http.ResponseWriter, r *http.Request, err error) {
	runtime.DefaultHTTPErrorHandler(ctx, mux, m, bearerChallenge{w}, r, err)
}

// bearerChallenge corrects the default handler, which puts the error's text in WWW-Authenticate.
type bearerChallenge struct{ http.ResponseWriter }

func (w bearerChallenge) WriteHeader(code int) {
	if code == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.ResponseWriter.WriteHeader(code)
}

// writeOutput returns an error only if it has written nothing.
func writeOutput(w http.ResponseWriter, r *http.Request, jobs outlastv1.JobServiceClient, id string) (err error) {
	request := &outlastv1.ReadOutputRequest{}
	if err := (strictQuery{}).Parse(request, r.URL.Query(), utilities.NewDoubleArray(nil)); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	if request.Id, err = strconv.ParseInt(id, 10, 64); err != nil {
		return status.Errorf(codes.InvalidArgument, "%q is not a job's id, which is a number", id)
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

// strictQuery refuses a parameter that it does not know, since a filter that is ignored selects
// everything. An empty one counts as not given.
type strictQuery struct{}

func (strictQuery) Parse(request proto.Message, query url.Values, filter *utilities.DoubleArray) error {
	fields := request.ProtoReflect().Descriptor().Fields()
	given := url.Values{}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if fields.ByTextName(name) == nil && fields.ByJSONName(name) == nil {
			var known []string
			for i := range fields.Len() {
				if name := fields.Get(i).TextName(); name != "id" {
					known = append(known, name)
				}
			}
			return fmt.Errorf("the parameter %q is unknown; this route takes %v", name, known)
		}
		if query.Get(name) != "" {
			given[name] = query[name]
		}
	}
	return (&runtime.DefaultQueryParser{}).Parse(request, given, filter)
}

// jsonMarshaler reads and writes messages with pkg/apijson.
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
