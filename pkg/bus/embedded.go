package bus

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// Server is a NATS server inside this process. It listens on no port, since whoever reaches NATS
// needs no token.
type Server struct {
	nats *server.Server
	log  *slog.Logger
}

// StartServer serves the streams in dir. The caller must keep other processes out of that folder.
func StartServer(dir string, log *slog.Logger) (*Server, error) {
	embedded, err := server.NewServer(&server.Options{
		ServerName: "outlast",
		DontListen: true,
		NoSigs:     true,
		JetStream:  true,
		StoreDir:   dir,
		// By default, an acknowledged write reaches the disk only minutes later.
		SyncAlways: true,
	})
	if err != nil {
		return nil, fmt.Errorf("start NATS in %s: %w", dir, err)
	}
	logger := &serverLog{log: log.With("service", "nats"), fatal: make(chan string, 1)}
	embedded.SetLogger(logger, false, false)
	embedded.Start()
	select {
	case reason := <-logger.fatal:
		embedded.Shutdown()
		return nil, fmt.Errorf("start NATS in %s: %s", dir, reason)
	default:
	}
	if !embedded.ReadyForConnections(time.Minute) {
		embedded.Shutdown()
		return nil, errors.New("the embedded NATS server did not become ready")
	}
	return &Server{nats: embedded, log: logger.log}, nil
}

// Connect connects in memory.
func (s *Server) Connect() (*Bus, error) {
	b, err := connect("", s.log, nats.InProcessServer(s.nats))
	if err != nil {
		return nil, fmt.Errorf("connect to the embedded NATS server: %w", err)
	}
	b.Exclusive = true
	return b, nil
}

// Stop returns once the server has closed its files.
func (s *Server) Stop() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

type serverLog struct {
	log   *slog.Logger
	fatal chan string
}

func (l *serverLog) Tracef(string, ...any)           {}
func (l *serverLog) Debugf(string, ...any)           {}
func (l *serverLog) Noticef(format string, v ...any) { l.log.Debug(fmt.Sprintf(format, v...)) }
func (l *serverLog) Warnf(format string, v ...any)   { l.log.Warn(fmt.Sprintf(format, v...)) }
func (l *serverLog) Errorf(format string, v ...any)  { l.log.Error(fmt.Sprintf(format, v...)) }

func (l *serverLog) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Sprintf(format, v...):
	default:
	}
}
