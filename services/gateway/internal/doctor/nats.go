package doctor

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/disk"
)

const (
	// safeCopies outlast the loss of one server.
	safeCopies = 3
	// A follower hears from its leader every second.
	followerSilence = 5 * time.Second
	followerLag     = 1000

	lossRisk      = "a power cut can lose a launch, or start a job twice"
	monitorRemedy = "set http_port in each server's configuration, and give the gateway a URL for each with --nats-monitor"
)

func checkWrites(f Facts, v *verdict) {
	if f.NATS.Error != "" {
		v.find(problem, "the journal cannot be written, so no job starts or ends: "+f.NATS.Error,
			"see that most NATS servers run, reach each other and have room; their logs say more. Jobs run on meanwhile")
	} else if len(f.NATS.Streams) == 0 {
		v.find(warning, "NATS did not list Outlast's streams, so their settings could not be checked",
			"see that most servers of the NATS cluster run, and that Outlast's user may ask $JS.API.STREAM.LIST")
	}
}

func checkSync(f Facts, v *verdict) {
	v.moot = len(f.NATS.Streams) == 0
	for _, stream := range f.NATS.Streams {
		if stream.Async {
			v.find(problem, fmt.Sprintf("stream %s has persist_mode: async, so its writes are acknowledged before they are on disk: %s", stream.Name, lossRisk),
				"NATS cannot change that in place: run `outlast backup`, and `outlast restore` into an empty NATS")
		}
	}
	switch {
	case f.NATS.Embedded:
	case len(f.NATS.Monitors) == 0:
		v.find(note, "could not check that NATS has sync_interval: always, which it does not tell its clients. Without that, "+lossRisk, monitorRemedy)
	default:
		checkMonitoredSync(f.NATS, v)
	}
}

func checkMonitoredSync(n NATS, v *verdict) {
	var lazy alike
	unseen, allAnswered := n.servers(), true
	for _, m := range n.Monitors {
		unseen = slices.DeleteFunc(unseen, func(server string) bool { return server == m.Server })
		if m.Error != "" {
			allAnswered = false
			v.find(warning, fmt.Sprintf("could not check the NATS server at %s: %s", m.URL, m.Error),
				"see that it runs, that this is its http_port, and that the gateway may reach it; or correct --nats-monitor")
		} else if !m.SyncAlways {
			lazy.add(m.SyncInterval.String(), m.Server)
		}
	}
	for interval, servers := range lazy.all {
		v.find(problem, fmt.Sprintf("on NATS %s, a write is acknowledged up to %s before it is on disk: %s", those("server", servers), interval, lossRisk),
			"put `sync_interval: always` in the jetstream block of each, and restart them one at a time")
	}
	if len(unseen) > 0 && allAnswered {
		v.find(warning, fmt.Sprintf("could not check NATS %s: no URL of --nats-monitor leads there", those("server", unseen)), monitorRemedy)
	}
}

// servers are those that hold Outlast's data.
func (n NATS) servers() []string {
	var names []string
	if !n.Clustered {
		names = append(names, n.Server)
	}
	for _, stream := range n.Streams {
		names = append(names, stream.Leader)
		for _, follower := range stream.Followers {
			names = append(names, follower.Server)
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

func checkNATSVersion(f Facts, v *verdict) {
	var old alike
	v.moot = f.NATS.Version == ""
	for _, m := range append([]Monitor{{Server: f.NATS.Server, Version: f.NATS.Version}}, f.NATS.Monitors...) {
		if bus.TooOld(m.Version) {
			old.add(m.Version, m.Server)
		}
	}
	for version, servers := range old.all {
		v.find(problem, fmt.Sprintf("version %s, on NATS %s, is older than the %s that Outlast needs", version, those("server", servers), bus.LeastVersion()),
			"upgrade the servers one at a time")
	}
}

func checkCopies(f Facts, v *verdict) {
	if v.moot = !f.NATS.Clustered || len(f.NATS.Streams) == 0; v.moot {
		return
	}
	var few, leaderless []string
	var behind alike
	for _, stream := range f.NATS.Streams {
		if stream.Copies < safeCopies {
			few = append(few, stream.Name)
		}
		if stream.Leader == "" {
			leaderless = append(leaderless, stream.Name)
			continue
		}
		for _, follower := range stream.Followers {
			if follower.Offline || follower.Silent > followerSilence || follower.Lag > followerLag {
				behind.add(follower.Server, stream.Name)
			}
		}
	}
	if len(leaderless) > 0 {
		v.find(problem, "no NATS server leads "+those("stream", leaderless), "start the servers that are down, and see that they reach each other")
	}
	if len(few) > 0 {
		v.find(warning, fmt.Sprintf("NATS is a cluster, but keeps fewer than %d copies of %s, so one lost server stops Outlast", safeCopies, those("stream", few)),
			fmt.Sprintf("with %d servers or more, run `nats stream edit NAME --replicas %[1]d` for each, and give the services --nats-replicas %[1]d", safeCopies))
	}
	for server, streams := range behind.all {
		v.find(warning, fmt.Sprintf("NATS server %s is away or behind on %s", server, those("stream", streams)),
			"start it or let it catch up, and stop no other server until it has")
	}
}

func checkRoom(f Facts, v *verdict) {
	switch room := f.NATS.Room; {
	case room == nil:
		v.moot = true
	case room.Space == disk.Unlimited && !f.NATS.Embedded:
		v.find(warning, "Outlast's NATS account has no storage limit, so Outlast cannot stop taking work before the disk is full",
			"give the account `jetstream { max_file: SIZE }`, below what the disk has, and reload NATS. "+
				"If Outlast has no account, run `outlast backup` first and `outlast restore` into the new one, as streams do not move between accounts")
	case !room.Allows(disk.NewWork):
		v.find(problem, fmt.Sprintf("launches are refused: %s %s", room.Place, room.Shortage(disk.NewWork)), room.Remedy)
	case room.Free < 3*room.Floor(disk.NewWork):
		v.find(warning, fmt.Sprintf("%s has %s free of %s, and launches are refused below %s", room.Place, size(room.Free), size(room.Size), size(room.Floor(disk.NewWork))), room.Remedy)
	}
	for _, m := range f.NATS.Monitors {
		if m.MaxStore > 0 && m.Stored > m.MaxStore/10*9 {
			v.find(warning, fmt.Sprintf("NATS server %s has used %s of its %s, at which even the journal stops", m.Server, size(m.Stored), size(m.MaxStore)),
				"raise max_file_store in its configuration, and its disk if need be")
		}
	}
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
