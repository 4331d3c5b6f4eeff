package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	natsCommand = "nats-server"
	natsServers = 3
)

// startCluster runs each service as a process of its own, with three NATS servers, Redis and one agent.
func startCluster(ctx context.Context, box *sandbox) (system, error) {
	ports, err := freePorts(2 + 2*natsServers)
	if err != nil {
		return system{}, err
	}
	c := &outlastClient{address: "127.0.0.1:" + ports[0]}
	redis := exec.Command("redis-server", "--bind", "127.0.0.1", "--port", ports[1], "--save", "", "--dir", box.dir)
	if err := box.start("redis", redis); err != nil {
		return system{}, fmt.Errorf("%w; install it, or leave cluster out of -systems", err)
	}
	nats, err := startNATS(box, ports[2:2+natsServers], ports[2+natsServers:])
	if err != nil {
		return system{}, err
	}

	tokenFile, keyFile := filepath.Join(box.dir, "admin.token"), filepath.Join(box.dir, "secret.key")
	if err := runQuietly(exec.CommandContext(ctx, *outlastProgram, "key", "new", keyFile)); err != nil {
		return system{}, fmt.Errorf("%w; run `make build`", err)
	}
	withKey := []string{"--key-file", keyFile}
	for name, flags := range map[string][]string{
		"gateway":   {"--listen", c.address, "--admin-token-file", tokenFile},
		"history":   {"--data", filepath.Join(box.dir, "history")},
		"placement": {"--redis", "redis://127.0.0.1:" + ports[1]},
		"catalog":   withKey, "task-manager": withKey, "triggers": withKey, "notifier": withKey,
		"dependency-manager": nil, "workflow-manager": nil, "event-ingest": nil, "reaper": nil,
	} {
		service := exec.Command(*outlastProgram, "serve", name, "--nats", nats, "--nats-replicas", strconv.Itoa(natsServers), "--nats-wait", "1m")
		service.Args = append(service.Args, flags...)
		if err := box.start(name, service); err != nil {
			return system{}, err
		}
	}
	if err := untilReady(ctx, func(ctx context.Context) error { return checkReadyz(ctx, c.address) }); err != nil {
		return system{}, err
	}
	token, err := os.ReadFile(tokenFile)
	if err != nil {
		return system{}, err
	}
	if err := c.connect(ctx, strings.TrimSpace(string(token))); err != nil {
		return system{}, err
	}
	agent := exec.Command(*outlastProgram, "agent", "--name", "local", "--data", filepath.Join(box.dir, "agent"), "--capacity", strconv.Itoa(slots))
	agent.Env = c.env
	if err := box.start("agent", agent); err != nil {
		return system{}, err
	}
	return c.withNode(ctx)
}

// startNATS returns the URLs of the servers, with commas between.
func startNATS(box *sandbox, clientPorts, routePorts []string) (string, error) {
	urls := func(ports []string) string { return "nats://127.0.0.1:" + strings.Join(ports, ",nats://127.0.0.1:") }
	for i := range natsServers {
		name := fmt.Sprint("nats-", i)
		store := filepath.Join(box.dir, name)
		config := fmt.Sprintf(`
			server_name: %s
			listen: "127.0.0.1:%s"
			jetstream { store_dir: %q, sync_interval: always }
			cluster { name: bench, listen: "127.0.0.1:%s", routes: ["%s"] }
		`, name, clientPorts[i], store, routePorts[i], strings.ReplaceAll(urls(routePorts), ",", `","`))
		if err := os.WriteFile(store+".conf", []byte(config), 0o600); err != nil {
			return "", err
		}
		if err := box.start(name, exec.Command("/proc/self/exe", natsCommand, store+".conf")); err != nil {
			return "", err
		}
	}
	return urls(clientPorts), nil
}

// runNATS is the NATS server of the version that Outlast embeds, so that none need be installed.
func runNATS(configFile string) error {
	options, err := server.ProcessConfigFile(configFile)
	if err != nil {
		return err
	}
	running, err := server.NewServer(options)
	if err != nil {
		return err
	}
	running.ConfigureLogger()
	running.Start()
	running.WaitForShutdown()
	return nil
}
