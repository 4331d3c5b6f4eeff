package rpc

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func TestAPageSizeIsCutDownToTheMost(t *testing.T) {
	for asked, want := range map[int32]int{0: 50, 1: 1, 1000: 1000, 1001: 1000, 1<<31 - 1: 1000} {
		size, err := PageSize(asked, 50, 1000)
		require.NoError(t, err)
		assert.Equal(t, want, size)
	}
	_, err := PageSize(-1, 50, 1000)
	assert.Equal(t, codes.InvalidArgument, status.Code(err))
}
