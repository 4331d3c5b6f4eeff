//go:build linux

package supervisor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/dustin/go-humanize"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/vars"
	"github.com/outlast-run/outlast/services/agent/internal/mask"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
)

// collectArtifacts returns a playbook's own artifacts, or else those in the job's file. Large ones
// are left for the agent to upload.
func collectArtifacts(dir spool.Dir, fromPlaybook []byte, masker *mask.Masker) (content *storev1.Content, masked bool, err error) {
	source, data := "its artifacts from set_stats", fromPlaybook
	if data == nil {
		source = "the artifacts in OUTLAST_ARTIFACTS_FILE"
		data, err = readArtifacts(dir.Artifacts())
	}
	var text []byte
	if err == nil {
		data, masked = masker.JSON(data)
		text, err = artifactsText(data)
	}
	if err != nil {
		return nil, false, fmt.Errorf("%s cannot be used: %w", source, err)
	}
	if content, err = dir.KeepContent(text); err != nil {
		return nil, false, fmt.Errorf("%s could not be saved: %w", source, err)
	}
	return content, masked, nil
}

func readArtifacts(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // opening a FIFO would hang
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	return io.ReadAll(io.LimitReader(file, vars.MaxBytes+1))
}

func artifactsText(data []byte) ([]byte, error) {
	if len(data) > vars.MaxBytes {
		return nil, fmt.Errorf("they pass the limit of %s: store large results elsewhere, and pass on their address", humanize.IBytes(vars.MaxBytes))
	}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\uFEFF")))
	if len(data) == 0 {
		return nil, nil
	}
	const remedy = `write one JSON object, such as {"version": "1.2"}`
	if err := json.Unmarshal(data, &json.RawMessage{}); err != nil {
		return nil, fmt.Errorf("they are not JSON (%w): %s", err, remedy)
	}
	if data[0] != '{' {
		return nil, errors.New("they are JSON, but not an object: " + remedy)
	}
	set, err := vars.Parse(string(data))
	return []byte(set.Text()), err
}
