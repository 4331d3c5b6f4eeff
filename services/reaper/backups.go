package reaper

import (
	"bufio"
	"bytes"

	"github.com/outlast-run/outlast/internal/bus"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/service"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/chunks"
	"github.com/outlast-run/outlast/services/reaper/internal/backup"
	"github.com/outlast-run/outlast/services/reaper/internal/retention"
)

const backupPiece = 256 << 10

type backupServer struct {
	outlastv1.UnimplementedBackupServiceServer
	source backup.Source
}

func newBackupServer(b *bus.Bus, j *journal.Journal, events *chunks.Stream, replica service.Replica) *backupServer {
	return &backupServer{source: backup.Source{Bus: b, Journal: j, Events: events, Version: replica.Version}}
}

func (s *backupServer) TakeBackup(_ *outlastv1.TakeBackupRequest, stream outlastv1.BackupService_TakeBackupServer) error {
	ctx := stream.Context()
	return retention.Hold(ctx, s.source.Journal, func(front *storev1.Cut) error {
		header, err := s.source.Mark(ctx, front)
		if err == nil {
			err = stream.Send(&outlastv1.TakeBackupResponse{Taken: header.Taken})
		}
		if err != nil {
			return err
		}
		pieces := bufio.NewWriterSize(backupSender{stream}, backupPiece)
		if err := s.source.Write(ctx, pieces, header); err != nil {
			return err
		}
		return pieces.Flush()
	})
}

type backupSender struct {
	stream outlastv1.BackupService_TakeBackupServer
}

func (s backupSender) Write(data []byte) (int, error) {
	// gRPC may still read a message after Send has returned.
	return len(data), s.stream.Send(&outlastv1.TakeBackupResponse{Data: bytes.Clone(data)})
}

// Restore and CheckBackup work on a backup's file, with no service running.
var Restore, CheckBackup = backup.Restore, backup.Check
