package direct

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// service does what each test sets.
type service struct {
	pb.UnimplementedTestServiceServer
	call   func(context.Context, *pb.SimpleRequest) (*pb.SimpleResponse, error)
	upload func(pb.TestService_StreamingInputCallServer) error
	duplex func(pb.TestService_FullDuplexCallServer) error
}

func (s service) UnaryCall(ctx context.Context, request *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	return s.call(ctx, request)
}
func (s service) StreamingInputCall(stream pb.TestService_StreamingInputCallServer) error {
	return s.upload(stream)
}
func (s service) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	return s.duplex(stream)
}

func serveDirectly(s service) *Server {
	server := NewServer(nil, func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		return handle(service, stream)
	})
	pb.RegisterTestServiceServer(server, s)
	server.Start()
	return server
}

// bothWays shows that what a test expects is what gRPC itself does.
func bothWays(t *testing.T, s service, test func(*testing.T, pb.TestServiceClient)) {
	t.Run("direct", func(t *testing.T) { test(t, pb.NewTestServiceClient(serveDirectly(s))) })
	t.Run("connected", func(t *testing.T) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		server := grpc.NewServer()
		pb.RegisterTestServiceServer(server, s)
		go func() { _ = server.Serve(listener) }()
		defer server.Stop()
		conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
		require.NoError(t, err)
		defer conn.Close()
		test(t, pb.NewTestServiceClient(conn))
	})
}

func TestAHandlerSharesNothingWithItsCallerButWhatWasSent(t *testing.T) {
	bothWays(t, service{call: func(ctx context.Context, request *pb.SimpleRequest) (*pb.SimpleResponse, error) {
		passedOn, _ := metadata.FromOutgoingContext(ctx)
		assert.Empty(t, passedOn)
		assert.Empty(t, metadata.ValueFromIncomingContext(ctx, "authorization"))
		request.Payload.Body[0] = 'b'
		return &pb.SimpleResponse{Payload: request.Payload, Username: metadata.ValueFromIncomingContext(ctx, "caller")[0]}, nil
	}}, func(t *testing.T, client pb.TestServiceClient) {
		ctx := metadata.NewIncomingContext(t.Context(), metadata.Pairs("authorization", "secret"))
		request := &pb.SimpleRequest{Payload: &pb.Payload{Body: []byte("a")}}
		response, err := client.UnaryCall(metadata.AppendToOutgoingContext(ctx, "caller", "admin"), request)
		require.NoError(t, err)
		assert.Equal(t, []string{"a", "b", "admin"}, []string{string(request.Payload.Body), string(response.Payload.Body), response.Username})
	})
}

func TestACallerThatGivesUpHearsItsOwnReason(t *testing.T) {
	bothWays(t, service{call: func(ctx context.Context, _ *pb.SimpleRequest) (*pb.SimpleResponse, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}}, func(t *testing.T, client pb.TestServiceClient) {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		_, err := client.UnaryCall(ctx, &pb.SimpleRequest{})
		assert.Equal(t, codes.DeadlineExceeded, status.Code(err))
	})
}

func TestAllAnswersComeInOrderBeforeAFailure(t *testing.T) {
	bothWays(t, service{duplex: func(stream pb.TestService_FullDuplexCallServer) error {
		for {
			request, err := stream.Recv()
			if err != nil {
				assert.Equal(t, io.EOF, err)
				return status.Error(codes.DataLoss, "that was all")
			}
			assert.NoError(t, stream.Send(&pb.StreamingOutputCallResponse{Payload: request.Payload}))
		}
	}}, func(t *testing.T, client pb.TestServiceClient) {
		for range 50 {
			stream, err := client.FullDuplexCall(t.Context())
			require.NoError(t, err)
			go func() {
				for i := range byte(3 * window) {
					assert.NoError(t, stream.Send(&pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: []byte{i}}}))
				}
				assert.NoError(t, stream.CloseSend())
			}()
			for i := range byte(3 * window) {
				answer, err := stream.Recv()
				require.NoError(t, err)
				require.Equal(t, []byte{i}, answer.Payload.Body)
			}
			_, err = stream.Recv()
			require.Equal(t, codes.DataLoss, status.Code(err))
		}
	})
}

func TestAnUploadThatIsRefusedEndsItsSenderAndVoidsItsAnswer(t *testing.T) {
	bothWays(t, service{upload: func(stream pb.TestService_StreamingInputCallServer) error {
		assert.NoError(t, stream.SendAndClose(&pb.StreamingInputCallResponse{}))
		return status.Error(codes.ResourceExhausted, "too large")
	}}, func(t *testing.T, client pb.TestServiceClient) {
		stream, err := client.StreamingInputCall(t.Context())
		for err == nil {
			err = stream.Send(&pb.StreamingInputCallRequest{})
		}
		assert.Equal(t, io.EOF, err)
		_, err = stream.CloseAndRecv()
		assert.Equal(t, codes.ResourceExhausted, status.Code(err))
	})
}

func TestAStopWaitsForCallsOnlyAsLongAsItsGrace(t *testing.T) {
	entered, ended := make(chan struct{}), false
	server := serveDirectly(service{call: func(ctx context.Context, _ *pb.SimpleRequest) (*pb.SimpleResponse, error) {
		close(entered)
		<-ctx.Done()
		ended = true
		return nil, ctx.Err()
	}})
	client, failure := pb.NewTestServiceClient(server), make(chan error, 2)
	call := func() {
		_, err := client.UnaryCall(t.Context(), &pb.SimpleRequest{})
		failure <- err
	}
	go call()
	<-entered
	server.Stop(time.Millisecond)
	assert.True(t, ended)
	call()
	assert.Equal(t, []codes.Code{codes.Unavailable, codes.Unavailable}, []codes.Code{status.Code(<-failure), status.Code(<-failure)})
}
