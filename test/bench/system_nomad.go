package main

import (
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
)

// Before changing the version, see that nomad.hcl still keeps it from calling other hosts.
const nomadVersion = "1.11.3"

//go:embed nomad.hcl
var nomadConfig string

func startNomad(ctx context.Context, box *sandbox) (system, error) {
	address, err := startNomadAgent(ctx, box)
	if err != nil {
		return system{}, err
	}
	c := &nomadClient{
		url:        "http://" + address + "/v1/",
		http:       &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}},
		unfinished: make(chan struct{}, nomadBacklog),
		outcomes:   map[string]*nomadOutcome{},
	}
	var version string
	err = untilReady(ctx, func(ctx context.Context) error {
		var nodes []struct {
			Status, Version string
			Drivers         map[string]struct{ Healthy bool }
		}
		if err := c.call(ctx, http.MethodGet, "nodes", nil, &nodes); err != nil {
			return err
		}
		for _, node := range nodes {
			if node.Status == "ready" && node.Drivers["raw_exec"].Healthy {
				version = node.Version
				return nil
			}
		}
		return fmt.Errorf("no node can run commands: %+v", nodes)
	})
	if err != nil {
		return system{}, err
	}
	events, err := c.request(ctx, http.MethodGet, "event/stream?topic=Allocation", nil)
	if err != nil {
		return system{}, err
	}
	go func() { box.abort(fmt.Errorf("follow Nomad's events: %w", c.follow(events))) }()
	return system{version: version, define: c.define}, nil
}

func startNomadAgent(ctx context.Context, box *sandbox) (address string, err error) {
	bin, err := fromCondaForge(ctx, "nomad", nomadVersion, "nomad")
	if err != nil {
		return "", err
	}
	ports, err := freePorts(3)
	if err != nil {
		return "", err
	}
	config, err := box.writeConfig("nomad.hcl", nomadConfig, ports)
	if err != nil {
		return "", err
	}
	// Root's Nomad would rearrange the machine's cgroups and mount a tmpfs for each task.
	agent := unprivileged(exec.Command(filepath.Join(bin, "nomad"), "agent", "-config", config))
	agent.Dir, agent.Env = box.dir, append(box.peerEnvironment(), "CHECKPOINT_DISABLE=1")
	return "127.0.0.1:" + ports[0], box.start("nomad", agent)
}
