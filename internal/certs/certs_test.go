package certs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFilesAsWindowsSavesThem(t *testing.T) {
	authority, err := NewAuthority()
	require.NoError(t, err)
	issued, err := authority.Sign(ServicesName)
	require.NoError(t, err)
	dir := t.TempDir()
	for name, text := range map[string][]byte{CAFile: slices.Concat(authority.Key, authority.Cert), CertFile: issued.Cert, KeyFile: issued.Key} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("\uFEFF"+strings.ReplaceAll(string(text), "\n", "\r\n")), 0o600))
	}
	_, err = LoadIdentity(dir)
	require.NoError(t, err)
	passedOn, _, err := ReadAuthorities(filepath.Join(dir, CAFile))
	require.NoError(t, err)
	assert.Equal(t, string(authority.Cert), string(passedOn), "without the key")
}
