package serve

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/cmd/outlast/internal/flagenv"
	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/secret"
	"github.com/outlast-run/outlast/services/reaper"
)

type restoreFlags struct {
	data, keyFile string
	nats          natsFlags
	check         bool
}

func restoreCommand(version string) *cobra.Command {
	var f restoreFlags
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill a new data folder, or an empty NATS, from a backup",
		Long: `Fill a new data folder for "outlast up", or the empty NATS of a cluster, from what "outlast backup" wrote on either.
No service may be running there. FILE may be - for standard input.

The queue is left paused, since the jobs that were in it may have run after the backup was taken.
A backup's secrets open only with the key that was in use then, which is not in it. This says whether the key file has it.`,
		Example: `  outlast restore outlast.backup --data /var/lib/outlast
  outlast restore outlast.backup --nats nats://nats.example:4222 --nats-replicas 3
  outlast restore outlast.backup --check`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one backup: write `outlast restore FILE`")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			if args[0] == "-" {
				return f.run(command, command.InOrStdin(), version)
			}
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			if err := f.run(command, file, version); err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.data, "data", "", "the data `DIR` of an \"outlast up\" to be")
	flags.StringVar(&f.keyFile, "key-file", "", "the `FILE` in which to look for the key of the backup's secrets (default DATA/"+keyFile+")")
	flags.BoolVar(&f.check, "check", false, "only read the backup, and say whether it is whole")
	flagenv.Qualify(flags, "restore", "check")
	f.nats.register(flags, "")
	return command
}

func (f *restoreFlags) run(command *cobra.Command, backup io.Reader, version string) error {
	out, ctx := command.OutOrStdout(), command.Context()
	if f.check {
		sayVariable(command, "check")
		header, err := reaper.CheckBackup(backup)
		if err == nil {
			fmt.Fprintf(out, "The backup is whole. Version %s took it at %s.\n", header.Version, display.Date(header.Taken))
		}
		return err
	}
	log := slog.New(slog.NewTextHandler(command.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	if err := f.settleTarget(command); err != nil {
		return err
	}
	backup, err := checkHeader(backup)
	if err != nil {
		return err
	}
	if f.data == "" {
		b, _, err := f.nats.connect(ctx, log)
		if err != nil {
			return err
		}
		defer b.Close()
		return restore(command, b, log, version, backup, f.keyFile, "start the services")
	}
	release, err := claimDataFolder(f.data)
	if err != nil {
		return err
	}
	defer release()
	server, err := bus.StartServer(filepath.Join(f.data, natsFolder), log)
	if err != nil {
		return err
	}
	defer server.Stop()
	b, err := server.Connect()
	if err != nil {
		return err
	}
	defer b.Close()
	up := "outlast up --data " + f.data
	if f.keyFile != "" {
		up += " --key-file " + f.keyFile
	}
	return restore(command, b, log, version, backup, cmp.Or(f.keyFile, filepath.Join(f.data, keyFile)), "run `"+up+"`")
}

// settleTarget lets the flag that is typed beat the other's variable, which may be there for `up` or `serve`.
func (f *restoreFlags) settleTarget(command *cobra.Command) error {
	switch data, nats := flagenv.Typed(command.Flag("data")), flagenv.Typed(command.Flag("nats")); {
	case data && !nats:
		f.nats.urls = ""
	case nats && !data:
		f.data = ""
	default:
		sayVariable(command, "data")
		sayVariable(command, "nats")
	}
	if (f.data == "") == (f.nats.urls == "") {
		return errors.New("say where to restore it: give --data DIR for `outlast up`, or --nats URL for a cluster, and not both")
	}
	return nil
}

func sayVariable(command *cobra.Command, flag string) {
	if notice := flagenv.Notice(command.Flag(flag)); notice != "" {
		fmt.Fprintln(command.ErrOrStderr(), "!", notice)
	}
}

// checkHeader refuses what is no backup, or a newer one, before a folder is made for it. It returns all of the backup.
func checkHeader(backup io.Reader) (io.Reader, error) {
	// The header is in the first compressed block, of 128 KiB at most.
	var start bytes.Buffer
	if header, err := reaper.CheckBackup(io.TeeReader(io.LimitReader(backup, 256<<10), &start)); header == nil {
		return nil, err
	}
	return io.MultiReader(&start, backup), nil
}

// restore takes the words for starting what it has restored.
func restore(command *cobra.Command, b *bus.Bus, log *slog.Logger, version string, backup io.Reader, keyPath, start string) error {
	outcome, err := reaper.Restore(command.Context(), b, log, version, backup)
	if err != nil {
		return err
	}
	fmt.Fprintf(command.OutOrStdout(), `Restored Outlast as of %s, from version %s.
  %s running then. A node that still has one goes on with it; the others end as error.
  %s queued, and may have run since. The queue is paused.
%sNext, %s. Cancel what must not run again (outlast jobs --status pending), and then: outlast resume
`, display.Date(timestamppb.New(outcome.Taken)), outcome.Version,
		english.Plural(outcome.Running, "job was", "jobs were"), english.Plural(outcome.Queued, "job was", "jobs were"), keyRemark(outcome.KeyID, keyPath), start)
	return nil
}

func keyRemark(id, path string) string {
	if id == "" {
		return ""
	} else if path == "" {
		return fmt.Sprintf("  Its secrets need the key %s. Give the services the key file that has it.\n", id)
	} else if err := secret.NewKeeper(path).Has(id); err != nil {
		return fmt.Sprintf("  Its secrets need the key %s, which is missing (%v).\n  Outlast does not start until you put it there.\n", id, err)
	}
	return fmt.Sprintf("  Its secrets need the key %s, which is in %s.\n", id, path)
}
