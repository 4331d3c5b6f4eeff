package cli

import (
	"context"
	"errors"
)

var errInterrupted = errors.New("interrupted")

// unfinished tells how to go on with what the command had to leave.
type unfinished string

func (u unfinished) Error() string { return string(u) }

// interruptibly lets Ctrl-C end the wait for read, which may be stuck on a terminal or a pipe.
func interruptibly[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var (
		value, none T
		done        = make(chan error, 1)
	)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
