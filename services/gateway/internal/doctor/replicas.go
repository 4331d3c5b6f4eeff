package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/outlast-run/outlast/internal/cluster"
)

const (
	certificateNotice = 14 * 24 * time.Hour
	maxSkew           = 2 * time.Second
)

func nameOf(member cluster.Member) string {
	if len(member.Services) != 1 {
		return "`outlast up`"
	}
	return member.Services[0] + " " + member.Replica
}

func (f Facts) replicasOf(service cluster.Service) []Replica {
	return slices.DeleteFunc(slices.Clone(f.Replicas), func(r Replica) bool { return !slices.Contains(r.Services, string(service)) })
}

func checkServices(f Facts, v *verdict) {
	check := func(service cluster.Service, more string) {
		if !slices.ContainsFunc(f.replicasOf(service), func(r Replica) bool { return !r.Stopping }) {
			v.find(problem, fmt.Sprintf("no %s is running%s", service, more), fmt.Sprintf("start one with `outlast serve %s`, or read in its log why it stopped", service))
		}
	}
	for _, service := range f.Services {
		check(service, "")
	}
	for _, optional := range f.Optional {
		if len(optional.NeededBy) > 0 {
			check(optional.Service, ", and one is needed for "+list(optional.NeededBy))
		}
	}
}

func checkReadiness(f Facts, v *verdict) {
	var silent []string
	var unready alike
	for _, r := range f.Replicas {
		switch {
		case r.Stopping:
		case r.Checkup == nil:
			silent = append(silent, nameOf(r.Member))
		case r.Checkup.NotReady != "":
			unready.add(r.Checkup.NotReady, nameOf(r.Member))
		}
	}
	// They are asked through NATS, so its trouble is not theirs.
	if v.moot = f.NATS.Error != ""; len(silent) > 0 && !v.moot {
		v.find(warning, "no answer from "+list(silent), "if that lasts, and NATS is well, the process is frozen or overloaded: restart it")
	}
	for reason, names := range unready.all {
		v.find(warning, fmt.Sprintf("not ready (%s): %s", reason, list(names)),
			"it passes by itself once NATS is well and the process has caught up; if not, read its log and restart it")
	}
}

func checkLeader(f Facts, v *verdict) {
	if v.moot = len(f.replicasOf(cluster.TaskManager)) == 0; !v.moot && !f.LeaderAnswers {
		v.find(problem, "no task-manager answers as the leader, so no job starts",
			"a new one takes over within seconds; if none does, and NATS is well, restart the one that `outlast services` calls the leader")
	}
}

func checkVersions(f Facts, v *verdict) {
	var versions alike
	for _, r := range f.Replicas {
		versions.add(r.Version, r.Services[0])
	}
	var parts []string
	for version, services := range versions.all {
		parts = append(parts, fmt.Sprintf("%s (%s)", version, list(services)))
	}
	if len(parts) > 1 {
		v.find(note, "the services run different versions: "+strings.Join(parts, "; "), "that is as it should be during an upgrade or a canary; finish it or take it back")
	}
}

func checkCanaries(f Facts, v *verdict) {
	services := slices.Clone(f.Services)
	for _, optional := range f.Optional {
		services = append(services, optional.Service)
	}
	for _, service := range services {
		var members []cluster.Member
		for _, r := range f.replicasOf(service) {
			members = append(members, r.Member)
		}
		for _, s := range cluster.Standings(members) {
			if s.SetAside != "" {
				v.find(warning, fmt.Sprintf("the canary %s, version %s, is set aside: %s", nameOf(s.Member), s.Version, s.SetAside),
					fmt.Sprintf("the others have its work for now; read its log, and stop it or run `outlast service weigh %s 0`", s.Replica))
			}
		}
	}
}

func checkRedis(f Facts, v *verdict) {
	placements := f.replicasOf(cluster.Placement)
	var alone []string
	var failing alike
	v.moot = true
	for _, r := range placements {
		v.moot = v.moot && !r.Checkup.GetHasRedis()
		if r.Checkup.GetRedisError() != "" {
			failing.add(r.Checkup.RedisError, nameOf(r.Member))
		} else if r.Checkup != nil && !r.Checkup.HasRedis {
			alone = append(alone, nameOf(r.Member))
		}
	}
	for reason, names := range failing.all {
		v.find(problem, fmt.Sprintf("%s can place no job: %s", list(names), reason), "start Redis, correct --redis and its password, or see that it is a master with memory to spare. It needs no data back")
	}
	if len(placements) > 1 && len(alone) > 0 {
		v.find(note, fmt.Sprintf("placement has %d replicas, and no Redis on %s, so two may offer the same room. Limits hold, but jobs start later", len(placements), list(alone)),
			"give them all the same --redis, or run one")
	}
}

func checkPlaintext(f Facts, v *verdict) {
	var doors, inner, toNATS []string
	for _, r := range f.Replicas {
		if address := r.Checkup.GetPlaintextAddress(); address != "" && slices.Contains(r.Services, string(cluster.Gateway)) {
			doors = append(doors, nameOf(r.Member)+" on "+address)
		} else if address != "" {
			inner = append(inner, nameOf(r.Member))
		}
		if r.Checkup.GetPlaintextNats() != "" {
			toNATS = append(toNATS, nameOf(r.Member))
		}
	}
	if len(doors) > 0 {
		v.find(warning, "tokens can be overheard, as other machines are served without TLS by "+list(doors),
			"give --tls-cert and --tls-key, unless only a proxy that ends TLS can reach that port")
	}
	if len(inner) > 0 {
		v.find(warning, "calls between services cross the network without TLS, to "+list(inner), "give every service --cluster-tls; `outlast secrets` makes the files")
	}
	if len(toNATS) > 0 {
		v.find(warning, "NATS is reached over the network without TLS, by "+list(toNATS), "give NATS a certificate, and the services --cluster-tls and a tls:// URL in --nats")
	}
}

func checkCertificates(f Facts, v *verdict) {
	var expired, expiring alike
	v.moot = true
	for _, r := range f.Replicas {
		for _, flag := range slices.Sorted(maps.Keys(r.Checkup.GetCertificates())) {
			v.moot = false
			at := r.Checkup.Certificates[flag].AsTime()
			if when := at.Format("2006-01-02 15:04 UTC"); at.Before(f.Now) {
				expired.add(fmt.Sprintf("the certificate of --%s expired at %s", flag, when), nameOf(r.Member))
			} else if at.Sub(f.Now) < certificateNotice {
				expiring.add(fmt.Sprintf("the certificate of --%s expires at %s", flag, when), nameOf(r.Member))
			}
		}
	}
	const remedy = "renew it, as with `outlast secrets DIR --renew`; new files are picked up with no restart"
	for what, names := range expired.all {
		v.find(problem, what+", on "+list(names), remedy)
	}
	for what, names := range expiring.all {
		v.find(warning, what+", on "+list(names), remedy)
	}
}

// checkClocks counts only the skew that the time of a question and its answer cannot explain.
func checkClocks(f Facts, v *verdict) {
	var skewed alike
	for _, r := range f.Replicas {
		if r.Checkup == nil {
			continue
		}
		if ahead := r.Checkup.Time.AsTime().Sub(r.Answered); ahead > maxSkew {
			skewed.add(ahead.Round(time.Second).String()+" ahead of", r.Host)
		} else if behind := r.Asked.Sub(r.Checkup.Time.AsTime()); behind > maxSkew {
			skewed.add(behind.Round(time.Second).String()+" behind", r.Host)
		}
	}
	for skew, hosts := range skewed.all {
		v.find(warning, fmt.Sprintf("the clock of %s is %s this gateway's, which shifts timeouts and timelines", those("host", hosts), skew), "keep time with NTP on every machine")
	}
}
