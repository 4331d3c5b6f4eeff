package blob

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed/natsproc"
)

func TestRaceOfAReaderAndLaterUploads(t *testing.T) {
	s := openStore(t, natsproc.Start(t, 1))
	digest := upload(t, s, large)
	reader, err := s.Open(t.Context(), digest)
	require.NoError(t, err)
	defer reader.Close()
	head := make([]byte, 1)
	_, err = io.ReadFull(reader, head)
	require.NoError(t, err)

	upload(t, s, large)
	upload(t, s, []byte("something else"))
	broken := errors.New("the client went away")
	_, err = s.Upload(t.Context(), io.MultiReader(bytes.NewReader(large), iotest.ErrReader(broken)))
	require.ErrorIs(t, err, broken)

	rest, err := io.ReadAll(reader)
	require.NoError(t, err)
	require.True(t, bytes.Equal(large, append(head, rest...)), "the reader is not cut off")
	requireHolds(t, s, digest, large)
}
