package serve

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"go.uber.org/fx"
)

func TestAStopEndsTheWaitToStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		waitForNATS := fx.Invoke(func() {
			stop()
			<-t.Context().Done()
		})
		assert.NoError(t, run(ctx, slog.New(slog.DiscardHandler), func() error { return errors.New("it started") }, waitForNATS))
	})
}
