//go:build linux

package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/fx"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/agent/internal/cache"
	"github.com/outlast-run/outlast/services/agent/internal/probe"
	"github.com/outlast-run/outlast/services/agent/internal/supervisor"
)

// limits are fixed for users. Tests make them small enough to reach.
type limits struct {
	grace           time.Duration // from TERM to KILL
	supervisorIdle  time.Duration
	spareSupervisor bool
	linger          time.Duration // how long output waits for the ending, or for more, to share a call
	recheck         time.Duration // how long a stored ending may go without effect before the server is asked again
	outputBytes     int64
	cacheBytes      int64
}

func defaultLimits() limits {
	return limits{
		grace:           5 * time.Second,
		supervisorIdle:  5 * time.Second,
		spareSupervisor: true,
		linger:          10 * time.Millisecond,
		recheck:         10 * time.Second,
		outputBytes:     10 << 30,
		cacheBytes:      4 << 30,
	}
}

type agent struct {
	config   Config
	limits   limits
	log      *slog.Logger
	server   *uplink
	bootID   string
	room     room
	env      []string // what jobs inherit
	settings atomic.Pointer[settings]
	// changed is raised when the profile may have, and reconfig when the server asks for one.
	changed, reconfig nudge

	// These are set by start.
	data        *dataFolder
	cache       *cache.Cache
	images      *images
	probes      *probe.Board
	supervisors *supervisor.Pool
	cancel      context.CancelFunc
	running     sync.WaitGroup

	mu       sync.Mutex
	attempts map[string]*attempt
	journal  string // the id of the server's
	position uint64 // of the last answer that attempts reflects
	// These are from that answer too.
	closedFor []outlastv1.NodeClosure_Reason
	reconfigs int64
}

func newAgent(config Config, gateway Gateway, log *slog.Logger, shutdowner fx.Shutdowner, limits limits) (*agent, error) {
	switch {
	case config.Name == "":
		return nil, errors.New("an agent needs a name for its node")
	case config.DataDir == "":
		return nil, errors.New("an agent needs a data folder")
	}
	if err := config.check(); err != nil {
		return nil, err
	}
	if len(config.Groups) == 0 {
		config.Groups = []string{"default"}
	}
	if config.Capacity == 0 {
		var err error
		if config.Capacity, err = machineCapacity(config.CapacityAdjustment); err != nil {
			return nil, fmt.Errorf("measure this machine's memory: %w", err)
		}
	}
	file, err := readConfig(config.File)
	if err != nil {
		return nil, err
	}
	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return nil, fmt.Errorf("an agent needs /proc: %w", err)
	}
	log = log.With("node", config.Name)
	if config.PodUID != "" {
		if err := housePodUser(config.DataDir); err != nil {
			log.Warn("the pod's user lacks a name or a home, so ssh and Ansible may fail; give a runAsUser that the image has", "error", err)
		}
	}
	a := &agent{
		config:   config,
		limits:   limits,
		log:      log,
		server:   newUplink(gateway, log, shutdowner),
		bootID:   strings.TrimSpace(string(bootID)),
		room:     room{capacity: config.Capacity},
		env:      inheritedEnv(os.Environ()),
		changed:  make(nudge, 1),
		reconfig: make(nudge, 1),
		attempts: map[string]*attempt{},
	}
	a.settings.Store(&settings{AgentConfig: file})
	return a, nil
}

func (a *agent) start() (err error) {
	if a.images, err = newImages(a.config, a.env, a.log); err != nil {
		return err
	}
	if a.data, err = openDataFolder(a.config.DataDir); err != nil {
		return err
	}
	a.data.id = cmp.Or(a.config.PodUID, a.data.id)
	if a.cache, err = cache.New(a.data.cache(), a.limits.cacheBytes); err == nil {
		a.supervisors, err = supervisor.NewPool(a.data.path, a.limits.supervisorIdle)
	}
	if err == nil && a.config.Enrols {
		err = a.enrolOnDemand()
	}
	if err != nil {
		return errors.Join(err, a.data.close())
	}
	ctx, cancel := context.WithCancel(context.Background())
	a.cancel = cancel
	if err = a.startProbes(ctx); err == nil {
		err = a.adopt(ctx)
	}
	if err != nil {
		return errors.Join(err, a.stop())
	}
	if a.limits.spareSupervisor && a.config.PodUID == "" {
		a.supervisors.KeepSpare()
	}
	a.running.Go(func() { a.synchronize(ctx) })
	return nil
}

// stop leaves jobs running. Their supervisors exit when they end.
func (a *agent) stop() error {
	a.cancel()
	a.running.Wait()
	a.supervisors.Close()
	return a.data.close()
}

// adopt takes on every attempt in the data folder. All are counted before any may start.
func (a *agent) adopt(ctx context.Context) error {
	entries, err := os.ReadDir(a.data.attempts())
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, entry := range entries {
		t := a.newAttempt(entry.Name())
		if err := t.load(); err != nil {
			for _, loaded := range a.attempts {
				loaded.closeSpool()
			}
			return err
		}
		a.attempts[t.id] = t
	}
	for _, t := range a.attempts {
		a.pursue(ctx, t)
	}
	return nil
}

// pursue sees an attempt through, and then forgets it.
func (a *agent) pursue(ctx context.Context, t *attempt) {
	a.running.Go(func() {
		t.run(ctx)
		if ctx.Err() != nil {
			return
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.attempts, t.id)
		if t.offeredAgain != nil {
			a.assign(ctx, t.offeredAgain)
		}
		a.exitIfDone()
	})
}
