package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"syscall"
)

// serverLog is also the only way in which NATS tells of a failed start or write.
type serverLog struct {
	log    *slog.Logger
	fatal  chan string
	failed chan error
}

func (l *serverLog) Tracef(string, ...any)           {}
func (l *serverLog) Debugf(string, ...any)           {}
func (l *serverLog) Noticef(format string, v ...any) { l.pass(slog.LevelDebug, format, v) }
func (l *serverLog) Warnf(format string, v ...any)   { l.pass(slog.LevelWarn, format, v) }
func (l *serverLog) Errorf(format string, v ...any)  { l.pass(slog.LevelError, format, v) }

func (l *serverLog) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Sprintf(format, v...):
	default:
	}
}

func (l *serverLog) pass(level slog.Level, format string, v []any) {
	message := fmt.Sprintf(format, v...)
	if err := failureIn(message); err != nil {
		if errors.Is(err, errDiskFull) {
			level = slog.LevelDebug
		}
		select {
		case l.failed <- err:
		default:
		}
	}
	l.log.Log(context.Background(), level, message)
}

// failureIn returns nil unless a line of the log says that a stream is of no use until NATS is restarted.
// checkOpened is no substitute at the start: it knows no cause, and cannot look into a folder that NATS could not.
func failureIn(message string) error {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(message), phrase) })
	}
	switch {
	case says(syscall.ENOSPC.Error(), syscall.EDQUOT.Error()):
		return errDiskFull
	case says("critical write error", "disabling jetstream", "error recreating stream", "error reading metafile", "error reading stream metafile"):
		return fmt.Errorf("%s; check that folder's disk and permissions, and the limit on open files", strings.TrimSpace(message))
	}
	return nil
}
