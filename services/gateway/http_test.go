package gateway

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/account"
	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/metrics"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed"
	"github.com/outlast-run/outlast/internal/tokens"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// adminsDoor returns the real door before one service, and the header that opens it.
func adminsDoor(t *testing.T, method string, service grpc.ClientConnInterface) (door, string) {
	j, token := testbed.Start(t).Journal, tokens.New(tokens.AdminPrefix)
	require.NoError(t, j.Update(t.Context(), func(tx *journal.Tx) error {
		record.Tokens.Put(tx, tokens.Key(token), &storev1.Token{Name: account.Admin})
		return nil
	}))
	definitions, err := definition.NewStore(nil)
	require.NoError(t, err)
	return openDoor(j, access.NewDirectory(j, definitions), router{method: service}, newCallTimer(metrics.NewRegistry("gateway", "test"))), "Bearer " + token
}

func TestAFollowerWhoMeetsAStopIsToldToTryAgain(t *testing.T) {
	t.Parallel()
	d, authorization := adminsDoor(t, outlastv1.JobService_ReadOutput_FullMethodName, connecting{})
	rest, err := newRESTHandler(d)
	require.NoError(t, err)
	life, stop := context.WithCancel(t.Context())
	stop()
	request, answer := httptest.NewRequest(http.MethodGet, "/v1/jobs/1/stdout?follow=true", nil), httptest.NewRecorder()
	request.Header.Set("Authorization", authorization)
	endingFollowers(life, rest).ServeHTTP(answer, request)
	assert.Equal(t, http.StatusServiceUnavailable, answer.Code)
	assert.Contains(t, answer.Body.String(), "the gateway is stopping")
}
