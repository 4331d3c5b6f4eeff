package test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
)

// outbound is a message that a process sends: a publish to NATS, or the request of a gRPC call.
type outbound struct {
	// subject is NATS's, or the method's name.
	subject string
	data    []byte
	// deliver passes it on after all, and returns once it is stored. Its sender gets no answer.
	deliver func(context.Context) error
	// forward passes a publish on through its own connection, so that its sender is answered.
	forward func()
}

// trap catches the first message that matches, and every resend of it.
type trap struct {
	matches func(*outbound) bool
	// severs says that nothing more passes on the NATS connection of that message, either way.
	severs bool
	// sprung is closed once caught is set.
	sprung chan struct{}
	caught *outbound
}

func (t *trap) hasSprung() bool {
	select {
	case <-t.sprung:
		return true
	default:
		return false
	}
}

// trapRelay stands between a process and its server, so that the product needs no fail-points.
type trapRelay struct {
	url string
	// lag, while it is locked, holds up all that NATS sends to the process.
	lag sync.RWMutex

	mu   sync.Mutex
	trap *trap
}

func (r *trapRelay) set(t *trap) *trap {
	r.mu.Lock()
	defer r.mu.Unlock()
	t.sprung, r.trap = make(chan struct{}), t
	return t
}

func (r *trapRelay) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trap = nil
}

func (r *trapRelay) severed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.trap != nil && r.trap.severs && r.trap.caught != nil
}

// catcher returns the trap that stops a message, or nil.
func (r *trapRelay) catcher(m *outbound) *trap {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.trap
	if t != nil && t.caught == nil && t.matches(m) {
		t.caught = m
		close(t.sprung)
	}
	if t == nil || t.caught == nil || t.caught.subject != m.subject || !bytes.Equal(t.caught.data, m.data) {
		return nil
	}
	return t
}

func newTrapRelay(t testing.TB, scheme string) (*trapRelay, net.Listener) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return &trapRelay{url: scheme + "://" + listener.Addr().String()}, listener
}

// startNATSTrapRelay relays to the server of a connection, on which it delivers what it has caught.
func startNATSTrapRelay(t testing.TB, direct *nats.Conn) *trapRelay {
	r, listener := newTrapRelay(t, "nats")
	address := direct.ConnectedAddr()
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.relayNATS(client, address, direct)
		}
	}()
	return r
}

func (r *trapRelay) relayNATS(client net.Conn, address string, direct *nats.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		for buffer := make([]byte, 64<<10); ; {
			n, err := server.Read(buffer)
			if err != nil {
				_ = client.Close()
				return
			}
			r.lag.RLock()
			if !r.severed() {
				_, _ = client.Write(buffer[:n])
			}
			r.lag.RUnlock()
		}
	}()

	for from := bufio.NewReader(client); ; {
		raw, msg, err := readNATSOperation(from)
		if err != nil {
			return
		}
		var catcher *trap
		if msg != nil {
			catcher = r.catcher(&outbound{
				subject: msg.Subject, data: msg.Data,
				deliver: func(ctx context.Context) error { return publishAndConfirm(ctx, direct, msg) },
				forward: func() { _, _ = server.Write(raw) },
			})
		}
		if catcher == nil {
			if _, err := server.Write(raw); err != nil {
				return
			}
		} else if catcher.severs {
			// The server still gets all that came before. The process only meets silence.
			_, _ = io.Copy(io.Discard, from)
			return
		}
	}
}

// readNATSOperation reads one operation of the client protocol. It also decodes a publish, which is
// `PUB SUBJECT [REPLY] SIZE` or `HPUB SUBJECT [REPLY] HEADER_SIZE SIZE`, and then a line of that size.
func readNATSOperation(from *bufio.Reader) (raw []byte, msg *nats.Msg, err error) {
	line, err := from.ReadBytes('\n')
	words := strings.Fields(string(line))
	if err != nil || len(words) < 3 || words[0] != "PUB" && words[0] != "HPUB" {
		return line, nil, err
	}
	size, err := strconv.Atoi(words[len(words)-1])
	if err != nil {
		return nil, nil, err
	}
	body := make([]byte, size+len("\r\n"))
	if _, err := io.ReadFull(from, body); err != nil {
		return nil, nil, err
	}
	msg = &nats.Msg{Subject: words[1], Data: body[:size]}
	if words[0] == "HPUB" {
		if size, err = strconv.Atoi(words[len(words)-2]); err == nil {
			msg.Header, err = nats.DecodeHeadersMsg(msg.Data[:size])
			msg.Data = msg.Data[size:]
		}
	}
	return append(line, body...), msg, err
}

// publishAndConfirm suits a write to a stream and a consumer's ack: JetStream answers both if asked.
func publishAndConfirm(ctx context.Context, conn *nats.Conn, msg *nats.Msg) error {
	answer, err := conn.RequestMsgWithContext(ctx, msg)
	if err == nil && bytes.Contains(answer.Data, []byte(`"error"`)) {
		return fmt.Errorf("NATS refused it: %s", answer.Data)
	}
	return err
}

// startGRPCTrapRelay relays every call to a gateway. Messages pass as the unknown fields of an empty one.
func startGRPCTrapRelay(t testing.TB, gateway *grpc.ClientConn) *trapRelay {
	r, listener := newTrapRelay(t, "http")
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, caller grpc.ServerStream) error { return r.relayCall(caller, gateway) }))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return r
}

func (r *trapRelay) relayCall(caller grpc.ServerStream, gateway *grpc.ClientConn) error {
	method, _ := grpc.MethodFromServerStream(caller)
	authorized := func(ctx context.Context) context.Context {
		return metadata.NewOutgoingContext(ctx, metadata.MD{"authorization": metadata.ValueFromIncomingContext(caller.Context(), "authorization")})
	}
	request := &emptypb.Empty{}
	if err := caller.RecvMsg(request); err != nil {
		return err
	}
	data, err := proto.Marshal(request)
	if err != nil {
		return err
	}
	if r.catcher(&outbound{subject: method, data: data, deliver: func(ctx context.Context) error {
		return gateway.Invoke(authorized(ctx), method, request, &emptypb.Empty{})
	}}) != nil {
		<-caller.Context().Done()
		return caller.Context().Err()
	}

	callee, err := gateway.NewStream(authorized(caller.Context()), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	go func() {
		for next := proto.CloneOf(request); callee.SendMsg(next) == nil; {
			if next = (&emptypb.Empty{}); caller.RecvMsg(next) != nil {
				_ = callee.CloseSend()
				return
			}
		}
	}()
	for {
		answer := &emptypb.Empty{}
		if err := callee.RecvMsg(answer); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := caller.SendMsg(answer); err != nil {
			return err
		}
	}
}
