//go:build linux

package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/agent/internal/engine"
	"github.com/outlast-run/outlast/services/agent/internal/registry"
	"github.com/outlast-run/outlast/services/agent/internal/supervisor"
	"github.com/outlast-run/outlast/services/internal/image"
)

const (
	noEngine       = "none"
	reportedImages = 20
	// programName is the copy of this program in the data folder.
	programName = "container-program"
)

// images is what a node has for running jobs in images.
type images struct {
	engine engine.Engine // the zero value if it has none

	copying sync.Mutex
	copied  bool

	mu   sync.Mutex
	used []string // the last first
}

func newImages(config Config, env []string, log *slog.Logger) (*images, error) {
	switch name := config.ContainerEngine; {
	case name == noEngine || config.PodUID != "":
		return &images{}, nil
	case name != "":
		found, err := engine.Find(name, env)
		if err != nil {
			return nil, fmt.Errorf("--container-engine: %w; give the name or path of podman or docker, or %s", err, noEngine)
		}
		return &images{engine: found}, nil
	}
	for _, kind := range []engine.Kind{engine.Podman, engine.Docker} {
		found, err := engine.Find(string(kind), env)
		if err == nil {
			return &images{engine: found}, nil
		} else if !errors.Is(err, exec.ErrNotFound) {
			log.Warn("passing over a container engine that does not work", "error", err)
		}
	}
	return &images{}, nil
}

func (i *images) remember(image string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.used = slices.Insert(slices.DeleteFunc(i.used, func(other string) bool { return other == image }), 0, image)
	i.used = i.used[:min(len(i.used), reportedImages)]
}

// recent names the images that jobs have last run in.
func (i *images) recent() []string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.used)
}

// linkProgram puts this very program at a path in the data folder, where an engine can mount it. The
// link keeps it for a job whose agent is upgraded before its container starts.
func (i *images) linkProgram(dataDir, path string) error {
	i.copying.Lock()
	defer i.copying.Unlock()
	kept := filepath.Join(dataDir, programName)
	if i.copied && os.Link(kept, path) == nil {
		return nil
	}
	if err := copyProgram(kept); err != nil {
		return fmt.Errorf("copy the agent's program for its container: %w", err)
	}
	i.copied = true
	return os.Link(kept, path)
}

func copyProgram(path string) error {
	self, err := os.Open(supervisor.Self)
	if err != nil {
		return err
	}
	defer self.Close()
	if err := os.RemoveAll(path); err != nil { // containers may be running the old one
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, self)
	return errors.Join(err, file.Chmod(0o555), file.Close())
}

// prepareContainer furnishes the folder that the job's container will share.
func (t *attempt) prepareContainer(ctx context.Context, order *clusterv1.WorkOrder, launch *storev1.SupervisorLaunch) error {
	found, shared := t.agent.images.engine, t.dir.Shared()
	if found.Path == "" {
		return fmt.Errorf("it has no container engine for the image %s: install podman or docker, and restart its agent", order.GetImage())
	}
	if strings.Contains(string(shared), ":") {
		return errors.New("the path of the agent's data folder contains a colon, so no container can mount it: start the agent with another --data")
	}
	if err := image.Check(order.GetImage()); err != nil {
		return err
	}
	if err := os.MkdirAll(shared.Temp(), 0o700); err != nil {
		return err
	}
	if err := t.furnish(ctx, order, shared, engine.SharedPath); err != nil {
		return err
	}
	if err := t.agent.images.linkProgram(t.agent.data.path, t.dir.Program()); err != nil {
		return err
	}
	container := &storev1.ContainerLaunch{Engine: found.Path, EngineKind: string(found.Kind), EngineEnv: asBytes(found.Env)}
	if secrets := order.GetSecrets(); secrets != nil {
		launch.Secrets = &storev1.LaunchSecrets{Masked: secrets.GetMasked()}
		if login := registry.LoginFor(order.GetImage(), secrets.GetRegistries()); login != nil {
			container.RegistryAuth, container.SkipTlsVerify = registry.Auth(login), !login.GetVerifySsl()
			launch.Secrets.Masked = append(slices.Clip(secrets.GetMasked()), login.GetPassword())
		}
		secrets.Registries = nil // they are not the container's to use
	}
	var err error
	container.Order, err = proto.Marshal(order)
	launch.Container = container
	return err
}

// removeContainer returns notes for the timeline. With no engine's path, the attempt had no container.
func (t *attempt) removeContainer(enginePath string) []string {
	if enginePath == "" {
		return nil
	}
	if err := (engine.Engine{Path: enginePath, Env: t.agent.env}).Remove(t.id); err != nil {
		return []string{err.Error()}
	}
	return nil
}
