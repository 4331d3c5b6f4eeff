package serve

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"

	"github.com/spf13/pflag"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/secret"
)

const keyFile = "secret.key"

// keyFlags are those of a process that seals or opens secrets.
type keyFlags struct {
	file, lost string
	// own says that no other process reads the file, so this one may write it.
	own bool
}

func (f *keyFlags) register(flags *pflag.FlagSet, scope, remark string) {
	flags.StringVar(&f.file, "key-file", "", scope+"the `FILE` with the key under which secrets are stored"+remark)
	flags.StringVar(&f.lost, "lost-key", "", scope+"go on without the key of this `ID`; the secrets stored under it must then be applied again")
}

// settle keeps a process from starting with a key that does not open what is stored. It would fail every job that needs a secret.
func (f *keyFlags) settle(ctx context.Context, j *journal.Journal, log *slog.Logger) error {
	keeper, ring := secret.NewKeeper(f.file), secret.Keyring(j)
	inUse := secret.KeyID(ring)
	if inUse == "" {
		return f.prepare(keeper)
	}
	missing := keeper.Has(inUse)
	if missing == nil {
		return nil
	} else if f.lost != inUse {
		return fmt.Errorf("secrets are stored under the key %s: %w\n"+
			"Put that key back, or name its file with --key-file. If it is lost, start with --lost-key %[1]s, and apply the secrets again", inUse, missing)
	}
	next, err := f.replacement(keeper, ring)
	if err == nil {
		err = j.Update(ctx, func(tx *journal.Tx) error { return keeper.Rotate(tx, next) })
	}
	if err == nil {
		log.Warn("going on without a lost key; `outlast key` lists the secrets to apply again", "lost", inUse, "new", next)
	}
	return err
}

// prepare is for an installation that has no secrets yet.
func (f *keyFlags) prepare(keeper *secret.Keeper) (err error) {
	if _, absent := os.Stat(f.file); f.own && errors.Is(absent, fs.ErrNotExist) {
		_, err = secret.AddKey(f.file)
	} else if f.file != "" {
		_, err = keeper.FileKeyIDs()
	}
	if err != nil {
		return fmt.Errorf("%w; give --key-file a file from `outlast key new FILE`", err)
	}
	return nil
}

// replacement returns the key that follows a lost one.
func (f *keyFlags) replacement(keeper *secret.Keeper, ring *storev1.Keyring) (string, error) {
	if f.own {
		return secret.AddKey(f.file)
	}
	next, err := keeper.NextKeyID(ring)
	if err == nil && next == "" {
		err = fmt.Errorf("the last key of %s has been in use before", f.file)
	}
	if err != nil {
		return "", fmt.Errorf("--lost-key needs a new key: %w; make one with `outlast key new FILE`, and give it with --key-file", err)
	}
	return next, nil
}
