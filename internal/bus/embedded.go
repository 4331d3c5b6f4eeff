package bus

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/disk"
)

const diskRemedy = "free some room there, or grow the disk"

var errDiskFull = errors.New("the disk is full; " + diskRemedy)

// Server is a NATS server inside this process. It listens on no port, since whoever reaches NATS
// needs no token.
type Server struct {
	dir  string
	log  *slog.Logger
	nats atomic.Pointer[server.Server]
	// failed yields when NATS could not write. stall is then set until it has been restarted.
	failed chan error
	stall  atomic.Pointer[error]
	stop   context.CancelFunc
	keeper sync.WaitGroup
}

// StartServer serves the streams in dir. The caller must keep other processes out of that folder.
func StartServer(dir string, log *slog.Logger) (*Server, error) {
	s := &Server{dir: dir, log: log.With("service", "nats"), failed: make(chan error, 1)}
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = s.checkDisk()
	}
	if err == nil {
		err = s.start()
	}
	if err != nil {
		return nil, fmt.Errorf("start NATS in %s: %w", dir, err)
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.keeper.Go(func() { s.outlastFailedWrites(ctx) })
	return s, nil
}

func (s *Server) start() error {
	embedded, err := server.NewServer(&server.Options{
		ServerName: "outlast",
		DontListen: true,
		NoSigs:     true,
		JetStream:  true,
		StoreDir:   s.dir,
		// By default, an acknowledged write reaches the disk only minutes later.
		SyncAlways: true,
		// The default is fixed at the start, from what is free then, and stops the journal with the rest.
		JetStreamMaxStore: math.MaxInt64 / 2,
	})
	if err != nil {
		return err
	}
	logger := &serverLog{log: s.log, fatal: make(chan string, 1), failed: s.failed}
	embedded.SetLogger(logger, false, false)
	embedded.Start()
	switch {
	case len(logger.fatal) > 0:
		err = errors.New(<-logger.fatal)
	case !embedded.ReadyForConnections(time.Minute):
		err = errors.New("the server did not become ready")
	case len(s.failed) > 0:
		err = <-s.failed
	default:
		err = s.checkOpened(embedded)
	}
	if err != nil {
		shutDown(embedded)
		return err
	}
	s.nats.Store(embedded)
	return nil
}

// checkOpened fails for a stream that NATS has passed over with a warning, as that would be taken for new. A crash
// while a stream is made can leave a folder with no messages, which is harmless.
func (s *Server) checkOpened(embedded *server.Server) error {
	info, err := embedded.Jsz(&server.JSzOptions{Accounts: true, Streams: true})
	if err != nil {
		return err
	}
	opened := map[string]bool{}
	for _, account := range info.AccountDetails {
		for _, stream := range account.Streams {
			opened[stream.Name] = true
		}
	}
	root := filepath.Join(s.dir, server.JetStreamStoreDir, server.DEFAULT_GLOBAL_ACCOUNT, "streams")
	// A name that starts with a dot is that of a stream which is being deleted.
	blocks, _ := fs.Glob(os.DirFS(root), "[^.]*/msgs/*.blk")
	for _, block := range blocks {
		name, _, _ := strings.Cut(block, "/")
		if file, err := os.Stat(filepath.Join(root, block)); !opened[name] && (err != nil || file.Size() > 0) {
			return fmt.Errorf("the stream in %s is damaged, as the log says; put its meta.inf and meta.sum back, or restore a backup", filepath.Join(root, name))
		}
	}
	return nil
}

// checkDisk also writes, as the free space shows neither a quota nor a lack of inodes.
func (s *Server) checkDisk() error {
	space, err := disk.Measure(s.dir)
	if err != nil {
		return err
	}
	if !space.Allows(disk.Start) {
		return fmt.Errorf("the disk is full: it %s; %s", space.Shortage(disk.Start), diskRemedy)
	}
	probe := filepath.Join(s.dir, "probe")
	defer os.Remove(probe)
	return os.WriteFile(probe, make([]byte, 64<<10), 0o600)
}

// outlastFailedWrites restarts NATS once its folder takes writes, since a stream that has failed to write refuses
// all writes from then on. Until then, the old server still serves reads.
func (s *Server) outlastFailedWrites(ctx context.Context) {
	for {
		var failure error
		select {
		case <-ctx.Done():
			return
		case failure = <-s.failed:
		}
		stalled, resumed := "a write has failed, so nothing can be stored until NATS is restarted", "the folder takes writes again"
		if errors.Is(failure, errDiskFull) {
			stalled, resumed = "the disk is full, so nothing can be stored until there is room", "there is room again"
		}
		s.log.Error(stalled+"; jobs keep running", "folder", s.dir)
		for err := failure; err != nil; err = s.restart() {
			stall := status.Errorf(codes.ResourceExhausted, "NATS cannot write to %s: %v", s.dir, err)
			if !errors.Is(failure, errDiskFull) {
				stall = writeFailure{stall}
			}
			s.stall.Store(&stall)
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
			}
		}
		s.stall.Store(nil)
		s.log.Info(resumed + ", and NATS has been restarted")
	}
}

func (s *Server) restart() error {
	if err := s.checkDisk(); err != nil {
		return err
	}
	shutDown(s.nats.Load())
	select {
	case <-s.failed: // from the old server
	default:
	}
	return s.start()
}

// Connect connects in memory.
func (s *Server) Connect() (*Bus, error) {
	b, err := connect("", s.log, nats.InProcessServer(dialer{s}))
	if err != nil {
		return nil, fmt.Errorf("connect to the embedded NATS server: %w", err)
	}
	b.Exclusive = true
	b.room = &gauge{
		log: s.log, place: "the disk of " + s.dir, remedy: diskRemedy, stall: &s.stall, space: disk.Unlimited,
		measure: func(context.Context) (disk.Space, error) { return disk.Measure(s.dir) },
	}
	return b, nil
}

// dialer lets a connection find the server that has replaced its own.
type dialer struct{ server *Server }

func (d dialer) InProcessConn() (net.Conn, error) { return d.server.nats.Load().InProcessConn() }

// Stop returns once the server has closed its files.
func (s *Server) Stop() {
	s.stop()
	s.keeper.Wait()
	shutDown(s.nats.Load())
}

func shutDown(embedded *server.Server) {
	embedded.Shutdown()
	embedded.WaitForShutdown()
}
