package objects

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/outlast-run/outlast/internal/bus"
)

// nuidLength is that of the end of an object's name, which is also the end of its chunks' subject.
const nuidLength = 26

func nuidOf(name string) string { return name[max(len(name)-nuidLength, 0):] }

// Delete tries once to remove an object. Unlike the library's, it leaves no marker, which would stay for ever.
// If it breaks off, the object is still listed.
func (s *Store) Delete(ctx context.Context, name string) error {
	if err := s.purge(ctx, s.chunkSubject(nuidOf(name))); err != nil {
		return err
	}
	return s.purge(ctx, s.infoSubject(name))
}

func (s *Store) purge(ctx context.Context, subject string) error {
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	return s.stream.Purge(ctx, jetstream.WithPurgeSubject(subject))
}

// DeleteAllBut removes what was last written before a time and is no part of the objects that named returns: the
// remains of uploads and deletes that broke off.
func (s *Store) DeleteAllBut(ctx context.Context, before time.Time, named func() ([]string, error)) error {
	stored, err := s.traces(ctx)
	if err != nil {
		return err
	}
	names, err := named()
	if err != nil {
		return err
	}
	for _, name := range names {
		delete(stored, nuidOf(name))
	}
	for _, remains := range stored {
		last, err := ask(ctx, s, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
			return s.stream.GetLastMsgForSubject(ctx, remains.lastSubject)
		})
		if err == nil && last.Time.Before(before) {
			err = s.Delete(ctx, remains.name)
		}
		if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
			return err
		}
	}
	return nil
}

// A trace is an object, or what is left of one.
type trace struct{ name, lastSubject string }

// traces returns them by nuid.
func (s *Store) traces(ctx context.Context) (map[string]trace, error) {
	nuids, err := s.subjects(ctx, s.chunkSubject(""))
	if err != nil {
		return nil, err
	}
	traces := map[string]trace{}
	for _, nuid := range nuids {
		traces[nuid] = trace{nuid, s.chunkSubject(nuid)}
	}
	names, err := s.List(ctx, "")
	for _, name := range names {
		traces[nuidOf(name)] = trace{name, s.infoSubject(name)}
	}
	return traces, err
}
