package accounts

import (
	"context"
	"log/slog"
	"time"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/reconcile"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/service"
	"github.com/outlast-run/outlast/services/catalog/internal/throttle"
)

// removeLapsed only frees memory: whoever reads these records looks at their times.
func removeLapsed(loops *service.Loops, j *journal.Journal, log *slog.Logger) {
	loops.Add(remover(j, log, record.Tokens, func(token *storev1.Token) (time.Time, bool) {
		return token.GetExpires().AsTime(), token.GetExpires() != nil
	}))
	loops.Add(remover(j, log, record.LoginFailures, func(failures *storev1.LoginFailures) (time.Time, bool) {
		return throttle.Lapses(failures), failures != nil
	}))
}

// remover returns a loop that deletes each of a table's records at its time. lapses is also given nil.
func remover[V proto.Message](j *journal.Journal, log *slog.Logger, table journal.Table[string, V], lapses func(V) (at time.Time, ever bool)) func(context.Context) error {
	return func(ctx context.Context) error {
		due := reconcile.NewQueue(ctx, log, func(ctx context.Context, key string, _ []struct{}) error {
			return j.React(ctx, func(tx *journal.Tx) error {
				if at, ever := lapses(table.Get(tx, key)); ever && !time.Now().Before(at) {
					table.Delete(tx, key)
				}
				return nil
			})
		})
		defer due.Wait()
		alarms := reconcile.Alarms[string]{}
		j.Watch(table).Each(ctx, func(changes journal.Changes) {
			for change := range table.In(changes) {
				if at, ever := lapses(change.Value); ever {
					alarms.Set(ctx, change.Key, at, func() { due.Add(change.Key) })
				} else {
					alarms.Clear(change.Key)
				}
			}
		})
		return nil
	}
}
