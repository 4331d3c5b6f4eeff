package serve

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/outlast-run/outlast/cmd/outlast/internal/connect"
)

// folderFormat is the one stamp that `outlast up` reads before it writes anything, NATS's recovery included. So raise it
// with any format inside the folder: the journal's, a snapshot's, a chunk's, or that of the agent's folder or spools.
const folderFormat = "1"

const (
	stampFile   = "format"
	natsFolder  = "nats"
	agentFolder = "agent"
	// agentStampFile is at the top of the folder of an `outlast agent`.
	agentStampFile = "identity"
)

func exists(names ...string) bool {
	_, err := os.Stat(filepath.Join(names...))
	return err == nil
}

// claimDataFolder makes the folder if there is none, and keeps any other `up` out of it: two NATS
// servers would both open it, and ruin it. It writes nothing to a folder that it refuses.
func claimDataFolder(dir string) (release func(), err error) {
	stamp := filepath.Join(dir, stampFile)
	found, err := os.ReadFile(stamp)
	isNew := errors.Is(err, fs.ErrNotExist)
	switch format := strings.TrimSpace(string(found)); {
	case isNew && exists(dir, agentStampFile):
		return nil, fmt.Errorf("%s is the data folder of an `outlast agent`; choose another with --data", dir)
	case isNew && exists(dir, natsFolder, "jetstream"):
		return nil, fmt.Errorf("%s has data, and has lost the file that says which release can read it; put %s back, or choose another folder with --data", dir, stamp)
	case isNew:
		err = os.MkdirAll(dir, 0o700)
	case err == nil && format != folderFormat:
		return nil, fmt.Errorf("the data folder %s has format %q, and this release reads format %s; run the release that wrote it, or a newer one", dir, format, folderFormat)
	}
	lock, locked := flock.New(filepath.Join(dir, "up.lock")), false
	if err == nil {
		locked, err = lock.TryLock()
	}
	if err == nil && !locked {
		return nil, fmt.Errorf("another `outlast up` is using %s; stop it, or choose another folder with --data", dir)
	}
	if err == nil && isNew {
		err = renameio.WriteFile(stamp, []byte(folderFormat+"\n"), 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the data folder: %w; choose another with --data", err)
	}
	return func() { _ = lock.Unlock() }, nil
}

// checkStreamsKept refuses to start empty where a server has run before, as after a mount that failed.
func checkStreamsKept(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, natsFolder, "jetstream")); exists(dir, connect.ServerFile) && errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s has lost what was in its subfolder %s, which is every job and definition; put that back, restore a backup, or start afresh in another folder with --data", dir, natsFolder)
	}
	return nil
}
