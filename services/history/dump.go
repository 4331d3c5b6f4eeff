package history

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/apijson"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

type dumpServer struct {
	outlastv1.UnimplementedJournalServiceServer
	journal *journal.Journal
}

func (s *dumpServer) DumpJournal(request *outlastv1.DumpJournalRequest, stream outlastv1.JournalService_DumpJournalServer) error {
	if err := s.journal.Sync(stream.Context()); err != nil {
		return err
	}
	wanted := func(write *storev1.Write) bool {
		return request.Record == write.Kind || request.Record == write.Kind+"/"+write.Name
	}
	return s.journal.ReplayThrough(stream.Context(), 0, s.journal.Position(), func(entry journal.Entry) error {
		if request.Record == "" || slices.ContainsFunc(entry.Transaction.Writes, wanted) {
			return stream.Send(dumped(entry))
		}
		return nil
	})
}

func dumped(entry journal.Entry) *outlastv1.DumpJournalResponse {
	tx := entry.Transaction
	response := &outlastv1.DumpJournalResponse{
		Position: entry.Position.String(), Time: timestamppb.New(time.Unix(0, tx.UnixNanos)), Author: tx.Author, Applied: entry.Applied,
	}
	for _, expected := range tx.Expects {
		expectation := &outlastv1.JournalExpectation{Key: expected.Kind + "/" + expected.Name}
		if expected.Version != 0 {
			expectation.Version = journal.Position(expected.Version).String()
		}
		response.Expects = append(response.Expects, expectation)
	}
	slices.SortFunc(response.Expects, func(a, b *outlastv1.JournalExpectation) int { return strings.Compare(a.Key, b.Key) })
	for _, write := range tx.Writes {
		response.Writes = append(response.Writes, &outlastv1.JournalWrite{Key: write.Kind + "/" + write.Name, Value: readable(write), Deleted: write.Delete})
	}
	if tx.Checkpoint != nil {
		value, _ := apijson.Marshal(tx.Checkpoint)
		response.Writes = append(response.Writes, &outlastv1.JournalWrite{Key: "snapshot", Value: string(value)})
	}
	return response
}

func readable(write *storev1.Write) string {
	if write.Delete {
		return ""
	}
	for _, table := range record.All() {
		if table.Kind() != write.Kind {
			continue
		}
		if message, err := table.Decode(write.Value); err == nil {
			if text, err := apijson.Marshal(message); err == nil {
				return string(text)
			}
		}
	}
	return fmt.Sprintf(`{"unreadable_bytes":%d}`, len(write.Value))
}
