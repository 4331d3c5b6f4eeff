package main

import (
	"context"
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

const (
	temporalVersion = "1.31.0"
	postgresVersion = "18.6"
)

var (
	//go:embed temporal.yaml
	temporalConfig string
	//go:embed temporal-tuning.yaml
	temporalTuning string
)

// startTemporalServer runs it on PostgreSQL, which is faster than its development server on SQLite.
func startTemporalServer(ctx context.Context, box *sandbox) (address string, err error) {
	bin, err := installed("temporal-"+temporalVersion, "server", func(prefix string) *exec.Cmd {
		const commands = "go.temporal.io/server/cmd/"
		install := exec.CommandContext(ctx, "go", "install", "-ldflags=-w", commands+"tools/sql@v"+temporalVersion, commands+"server@v"+temporalVersion)
		install.Env = append(os.Environ(), "CGO_ENABLED=0", "GOBIN="+filepath.Join(prefix, "bin"))
		return install
	})
	if err != nil {
		return "", err
	}
	ports, err := freePorts(9)
	if err != nil {
		return "", err
	}
	if err := startPostgres(ctx, box, ports[0]); err != nil {
		return "", err
	}
	for _, database := range []string{"temporal", "visibility"} {
		for _, step := range [][]string{
			{"create-database"}, {"setup-schema", "--version=0.0"}, {"update-schema", "--schema-name=postgresql/v12/" + database},
		} {
			tool := exec.CommandContext(ctx, filepath.Join(bin, "sql"), "--plugin=postgres12", "--endpoint=127.0.0.1", "--port="+ports[0], "--user=bench", "--database="+database)
			tool.Args, tool.Env = append(tool.Args, step...), box.environment()
			if err := runQuietly(tool); err != nil {
				return "", err
			}
		}
	}
	if _, err := box.writeConfig("temporal-tuning.yaml", temporalTuning, nil); err != nil {
		return "", err
	}
	config, err := box.writeConfig("temporal.yaml", temporalConfig, ports)
	if err != nil {
		return "", err
	}
	server := exec.Command(filepath.Join(bin, "server"), "--config-file", config, "--allow-no-auth", "start")
	server.Env = append(box.peerEnvironment(), "TEMPORAL_VERSION_CHECK_DISABLED=1")
	return "127.0.0.1:" + ports[1], box.start("temporal", server)
}

// startPostgres leaves it to sync every commit, as it does by default.
func startPostgres(ctx context.Context, box *sandbox, port string) error {
	bin, err := fromCondaForge(ctx, "postgresql", postgresVersion, "postgres")
	if err != nil {
		return err
	}
	data := filepath.Join(box.dir, "postgres")
	initdb := exec.CommandContext(ctx, filepath.Join(bin, "initdb"), "--auth=trust", "--username=bench", "--encoding=UTF8", "--no-data-checksums", data)
	initdb.Env = box.environment()
	if err := runQuietly(unprivileged(initdb)); err != nil {
		return err
	}
	postgres := unprivileged(exec.Command(filepath.Join(bin, "postgres"), "-D", data, "-h", "127.0.0.1", "-p", port, "-k", ""))
	if err := box.start("postgres", postgres); err != nil {
		return err
	}
	// If it were killed, its shared memory would stay.
	box.beforeClose = func() { _ = box.stop(context.WithoutCancel(ctx), postgres, syscall.SIGQUIT) }
	return untilReady(ctx, func(ctx context.Context) error {
		return runQuietly(exec.CommandContext(ctx, filepath.Join(bin, "pg_isready"), "-h", "127.0.0.1", "-p", port, "-U", "bench", "-d", "postgres"))
	})
}
