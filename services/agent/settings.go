//go:build linux

package agent

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/outlast-run/outlast/internal/definition"
	"github.com/outlast-run/outlast/internal/manifest"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/agent/internal/probe"
	"github.com/outlast-run/outlast/services/internal/condition"
)

const maxLabels, maxLabelBytes = 64, 256

// settings are the config file's, as last read without fault.
type settings struct {
	*outlastv1.AgentConfig
	// failure says why a later reading could not be used.
	failure string
	// reconfigs is the server's count of those that this answers.
	reconfigs int64
}

// readConfig takes an empty path for no file.
func readConfig(path string) (*outlastv1.AgentConfig, error) {
	config := &outlastv1.AgentConfig{}
	if path == "" {
		return config, nil
	}
	return config, manifest.ReadSettings(path, config, func(fail manifest.Fail) {
		if err := checkLabels(config.Labels); err != nil {
			fail("labels", "%v", err)
		}
		if len(config.Organization) > definition.MaxNameBytes {
			fail("organization", "takes more than %d bytes, which no organization's name does", definition.MaxNameBytes)
		}
		if config.Start != "" {
			if _, err := condition.Start.Compile(config.Start); err != nil {
				fail("start", "%v", err)
			}
		}
		probe.Check(config, fail)
	})
}

// check has the rules that hold for every kind of agent.
func (c Config) check() error {
	if c.Capacity < 0 || c.Capacity > maxCapacity {
		return fmt.Errorf("--capacity %d is out of range; give 1 to %d, or leave it out", c.Capacity, maxCapacity)
	}
	if err := checkLabels(c.Labels); err != nil {
		return fmt.Errorf("--label: %w", err)
	}
	return nil
}

func checkLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return fmt.Errorf("there are %d labels; give at most %d", len(labels), maxLabels)
	}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if name == "" || max(len(name), len(labels[name])) > maxLabelBytes || !utf8.ValidString(name+labels[name]) {
			return fmt.Errorf("the label %.60q needs a name, and that and its value take up to %d bytes of UTF-8", name, maxLabelBytes)
		}
	}
	return nil
}

func (a *agent) startProbes(ctx context.Context) error {
	saved, err := a.data.drains()
	if err != nil {
		return err
	}
	a.probes = probe.NewBoard(probe.Host{
		Log: a.log, Dir: filepath.Dir(a.config.File), Env: append(slices.Clip(a.env), "OUTLAST_NODE="+a.config.Name),
		Changed: a.changed.raise, Save: a.data.saveDrains,
	}, saved)
	hangups := make(chan os.Signal, 1)
	if a.config.File != "" {
		signal.Notify(hangups, syscall.SIGHUP)
	}
	a.probes.Configure(ctx, a.settings.Load().AgentConfig)
	a.running.Go(func() {
		defer signal.Stop(hangups)
		defer a.probes.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-hangups:
			case <-a.reconfig:
			}
			a.reload(ctx)
		}
	})
	return nil
}

// reload keeps the old settings if the file cannot be used.
func (a *agent) reload(ctx context.Context) {
	a.mu.Lock()
	next := settings{AgentConfig: a.settings.Load().AgentConfig, reconfigs: a.reconfigs}
	a.mu.Unlock()
	if config, err := readConfig(a.config.File); err != nil {
		next.failure = strings.ToValidUTF8(err.Error(), "\uFFFD")
		a.log.Error("keeping the config that the agent had, as it cannot use the new one", "error", err)
	} else {
		next.AgentConfig = config
		a.probes.Configure(ctx, config)
		a.log.Info("read the config again", "file", a.config.File)
	}
	a.settings.Store(&next)
	a.changed.raise()
}

// hearReconfigs needs the agent's mutex. Those from before the agent's first answer need no new reading.
func (a *agent) hearReconfigs(count int64) {
	if a.position > 0 && count != a.reconfigs {
		a.reconfig.raise()
	}
	a.reconfigs = count
}
