package objects

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/outlast-run/outlast/internal/bus"
)

// nuidLength is that of the end of an object's name, which is also the end of its chunks' subject.
const nuidLength = 26

func nuidOf(name string) string { return name[max(len(name)-nuidLength, 0):] }

// Delete tries once to remove an object. Unlike the library's, it leaves no marker, which would stay for ever.
func (s *Store) Delete(ctx context.Context, name string) error {
	if err := s.purge(ctx, s.infoSubject(name)); err != nil {
		return err
	}
	return s.purge(ctx, s.chunkSubject(nuidOf(name)))
}

func (s *Store) purge(ctx context.Context, subject string) error {
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	return s.stream.Purge(ctx, jetstream.WithPurgeSubject(subject))
}

// DeleteAllBut removes what was last written before a time and is no part of the objects that named returns: the
// remains of uploads and deletes that broke off.
func (s *Store) DeleteAllBut(ctx context.Context, before time.Time, named func() ([]string, error)) error {
	nuids, err := s.subjects(ctx, s.chunkSubject(""))
	if err != nil {
		return err
	}
	names, err := named()
	if err != nil {
		return err
	}
	kept := map[string]bool{}
	for _, name := range names {
		kept[nuidOf(name)] = true
	}
	for _, nuid := range slices.DeleteFunc(nuids, func(nuid string) bool { return kept[nuid] }) {
		last, err := ask(ctx, s, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
			return s.stream.GetLastMsgForSubject(ctx, s.chunkSubject(nuid))
		})
		if err == nil && last.Time.Before(before) {
			err = s.Delete(ctx, nuid)
		}
		if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
			return err
		}
	}
	return nil
}
