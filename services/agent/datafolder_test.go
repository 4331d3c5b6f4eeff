//go:build linux

package agent

import (
	"encoding/binary"
	"hash/crc32"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
)

func startRefused(t *testing.T, config Config) error {
	app := fx.New(Module, fx.NopLogger, fx.Supply(config, Gateway{}, slog.Default()))
	err := app.Start(t.Context())
	require.Error(t, err)
	return err
}

func TestADataFolderServesOneAgentAtATime(t *testing.T) {
	n := newNode(t)
	n.server.nextReport()
	assert.EqualError(t, startRefused(t, n.settings.Config),
		"another agent is using the data folder "+n.settings.DataDir+": stop it, or give this one another folder")
}

func TestAForeignDataFolderIsRefusedUntouched(t *testing.T) {
	const identity = `{"format": 1, "dataId": "x"}`
	for want, files := range map[string]map[string]string{
		"is the data folder of an `outlast up`": {"format": "1\n", "admin.token": "secret"},
		"data was written by a newer version":   {"identity": `{"format": 2, "novelty": true}`},
		// A record of the first kind, whose payload says only that the format is 2.
		"attempts/b/spool was written by a newer version": {"identity": identity, "attempts/a": "", "attempts/b/spool": string(record(1, "\x08\x02"))},
		"identity is damaged":                             {"identity": ""},
	} {
		dir := filepath.Join(t.TempDir(), "data")
		writeFiles(t, dir, files)
		before := contentsOf(t, dir)
		assert.ErrorContains(t, startRefused(t, Config{Name: "n1", DataDir: dir, ContainerEngine: noEngine}), want)
		assert.Equal(t, before, contentsOf(t, dir), want)
	}
}

func contentsOf(t *testing.T, dir string) map[string]string {
	contents := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path) // a folder has none
		contents[path] = string(content)
		return err
	}))
	return contents
}

// record spells out the spool's layout, which must not change within a format.
func record(kind byte, payload string) []byte {
	rest := append(append(binary.LittleEndian.AppendUint32(nil, uint32(len(payload))), kind), payload...)
	return append(binary.LittleEndian.AppendUint32(nil, crc32.Checksum(rest, crc32.MakeTable(crc32.Castagnoli))), rest...)
}
