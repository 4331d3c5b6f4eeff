//go:build linux

package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/encoding/protojson"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
	"github.com/outlast-run/outlast/services/agent/internal/supervisor"
)

// dataFormat is the layout of the data folders that this program writes, and the newest that it reads.
// Raise it with any format inside the folder: most files there have no stamp of their own.
const dataFormat = 1

// upStamp is the file that marks the data folder of an `outlast up`.
const upStamp = "format"

// A dataFolder is an agent's own folder, locked against other agents.
type dataFolder struct {
	path string // absolute
	id   string
	lock *flock.Flock
}

func openDataFolder(path string) (*dataFolder, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	d := &dataFolder{path: path, lock: flock.New(filepath.Join(path, "agent.lock"))}
	if err := d.refuseForeign(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("make the agent's data folder: %w", err)
	}
	// An agent that was just killed, or a child that it was starting, holds the lock a moment longer.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if _, err := d.lock.TryLockContext(ctx, 20*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another agent is using the data folder %s: stop it, or give this one another folder", path)
	} else if err != nil {
		return nil, fmt.Errorf("lock the agent's data folder: %w", err)
	}
	var folder unix.Stat_t
	if d.id, err = d.identify(); err == nil {
		err = errors.Join(os.MkdirAll(d.attempts(), 0o700), unix.Stat(path, &folder))
	}
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	// A copy of the folder must not pass for it: its lack of a job would count as that job's end.
	d.id = fmt.Sprintf("%s-%d", d.id, folder.Ino)
	return d, nil
}

func (d *dataFolder) close() error { return d.lock.Unlock() }

func (d *dataFolder) cache() string { return filepath.Join(d.path, "cache") }

func (d *dataFolder) attempts() string { return filepath.Join(d.path, supervisor.AttemptsFolder) }

func (d *dataFolder) attempt(id string) spool.Dir { return spool.Dir(filepath.Join(d.attempts(), id)) }

// refuseForeign only reads, so that a folder which is not for this agent stays as it was.
func (d *dataFolder) refuseForeign() error {
	if _, err := os.Stat(filepath.Join(d.path, upStamp)); err == nil {
		return fmt.Errorf("%s is the data folder of an `outlast up`: give the agent its own with --data", d.path)
	}
	if _, err := d.readIdentity(); err != nil {
		return err
	}
	// Any other trouble with an attempt is met again when it is adopted.
	entries, _ := os.ReadDir(d.attempts())
	for _, entry := range entries {
		if file, err := spool.Open(d.attempt(entry.Name())); err == nil {
			_, err = file.Head()
			if file.Close(); errors.Is(err, spool.ErrNewerFormat) {
				return err
			}
		}
	}
	return nil
}

func (d *dataFolder) identityFile() string { return filepath.Join(d.path, "identity") }

// identify gives a new folder its id. It needs the lock.
func (d *dataFolder) identify() (string, error) {
	if id, err := d.readIdentity(); id != "" || err != nil {
		return id, err
	}
	identity := &storev1.AgentIdentity{Format: dataFormat, DataId: rand.Text()}
	return identity.GetDataId(), writeDurably(d.identityFile(), protojson.Format(identity)+"\n")
}

// readIdentity gives no id for a new folder.
func (d *dataFolder) readIdentity() (id string, err error) {
	text, err := os.ReadFile(d.identityFile())
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("read the agent's data folder: %w", err)
	}
	identity := &storev1.AgentIdentity{}
	err = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(text, identity)
	if format := identity.GetFormat(); format > dataFormat {
		return "", fmt.Errorf("the data folder %s was %w (format %d, and this one reads up to %d): run that version",
			d.path, spool.ErrNewerFormat, format, dataFormat)
	}
	if err != nil || identity.GetDataId() == "" {
		return "", fmt.Errorf("%s is damaged: restore it, or give the agent another data folder", d.identityFile())
	}
	return identity.GetDataId(), nil
}

func (d *dataFolder) tokenFile() string { return filepath.Join(d.path, "node.token") }

func (d *dataFolder) drainsFile() string { return filepath.Join(d.path, "drains") }

func (d *dataFolder) drains() (*storev1.OwnDrains, error) {
	text, err := os.ReadFile(d.drainsFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	saved := &storev1.OwnDrains{}
	if (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(text, saved) != nil {
		return nil, fmt.Errorf("%s is damaged: delete it, which lifts the node's own drains", d.drainsFile())
	}
	return saved, nil
}

func (d *dataFolder) saveDrains(drains *storev1.OwnDrains) error {
	return writeDurably(d.drainsFile(), protojson.Format(drains)+"\n")
}

// writeDurably leaves all of the file or none of it, even after a power cut.
func writeDurably(path, text string) error {
	if err := renameio.WriteFile(path, []byte(text), 0o600); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}
