# shellcheck shell=bash
# What the rigs share. The caller sets CACHE, STATE and HOST_IP, and defines `node`.
#
# Everything runs in network, mount, PID, UTS, IPC and cgroup namespaces of its own. No
# interface joins that network to the host's: ports cross through Unix sockets. The host's
# routes, firewall and sysctls stay as they are. Keep both folders out of /run, /var/lib
# and /var/log, which the node replaces with empty ones.
#
# Needs: root, Debian 12, cgroup v1, micromamba, iproute2, openssl, jq.

SELF=$(readlink -f "$0")

say() { echo "${SELF##*/}: $*" >&2; }
die() { say "$*"; exit 1; }
usage() { sed -n '2,/^set /s/^# \?//p' "$SELF" >&2; exit 2; }

# ---- Installing -----------------------------------------------------------------------

# install_programs "CONDA SPECS" "DEBIAN PACKAGES": fill $CACHE, once for each list.
# Debian's packages (and the dependencies that the host lacks) are unpacked, not installed.
install_programs() {
	mkdir -p "$CACHE"
	(
		flock 9
		[[ $(cat "$CACHE/installed" 2>/dev/null) == "$*" ]] && exit
		say "installing into $CACHE"
		rm -rf "$CACHE/conda" "$CACHE/deb" "$CACHE/download"
		mkdir "$CACHE/deb" "$CACHE/download"
		cd "$CACHE/download"
		read -ra specs <<<"$1"
		read -ra debs <<<"$2"
		micromamba create -q -y -p "$CACHE/conda" --override-channels -c conda-forge "${specs[@]}"
		fetch_debs() {
			apt-get -s install --reinstall --no-install-recommends "${debs[@]}" |
				awk '$1 == "Inst" { print $2 }' | xargs apt-get -qq -o APT::Sandbox::User=root download
		}
		fetch_debs || { apt-get -qq update && fetch_debs; } # package lists missing or stale
		for deb in ./*.deb; do dpkg-deb -x "$deb" "$CACHE/deb"; done
		rm -rf "$CACHE/download"
		echo "$*" >"$CACHE/installed"
	) 9>"$CACHE/lock" >&2
}

use_programs() {
	local d=$CACHE/deb
	export PATH=$d/usr/bin:$d/usr/sbin:$d/bin:$d/sbin:$CACHE/conda/bin:$PATH:/usr/sbin:/sbin
	export LD_LIBRARY_PATH=$d/usr/lib/x86_64-linux-gnu:$d/lib/x86_64-linux-gnu
}

# ---- Processes on the host ------------------------------------------------------------

# A pid is recorded with its start time, so a number that was reused is never signalled.
started_at() { sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | awk '$1 != "Z" { print $20 }'; }
record() { echo "$2 $(started_at "$2")" >"$STATE/pids/$1"; }
live_pid() {
	local pid since
	[[ -f $STATE/pids/$1 ]] && read -r pid since <"$STATE/pids/$1" &&
		[[ -n $since && $(started_at "$pid") == "$since" ]] && echo "$pid"
}
gone() { ! live_pid "$1"; }

# spawn NAME COMMAND...: start a detached process that leads its own process group.
spawn() {
	setsid "${@:2}" </dev/null >"$STATE/logs/$1.log" 2>&1 &
	record "$1" $!
	disown
}

# wait_for SECONDS WHAT COMMAND...
wait_for() {
	local end=$((SECONDS + $1))
	until "${@:3}" >/dev/null 2>&1; do
		((SECONDS < end)) || die "timed out waiting for $2; see $STATE/logs"
		sleep 0.25
	done
}

port_free() { [[ -z $(ss -Hltn "sport = :$1") ]]; }

# ---- The namespaces -------------------------------------------------------------------

new_state() {
	[[ $EUID == 0 ]] || die "needs root"
	[[ -d /sys/fs/cgroup/memory ]] || die "needs cgroup v1"
	[[ ! -d $STATE/pids ]] || down
	[[ -z $(ls -A "$STATE" 2>/dev/null) ]] || die "$STATE is not empty and is not ours"
	mkdir -p "$STATE"/{pids,logs,sock}
	chmod 700 "$STATE"
	# A start that fails ends its processes and keeps its logs.
	trap stop_all EXIT
}

# Run `$SELF _node` as PID 1 of new namespaces, in cgroups below the caller's, so that the
# caller's limits hold for every container.
start_node() {
	local controller path dir child
	while IFS=: read -r _ controller path; do
		controller=${controller#name=}
		dir=/sys/fs/cgroup/${controller:-unified}${path%/}
		[[ -d $dir ]] || continue
		mkdir "$dir/outlast-$$"
		echo "$dir/outlast-$$" >>"$STATE/cgroups"
		if [[ $controller == cpuset ]]; then
			cat "$dir/cpuset.cpus" >"$dir/outlast-$$/cpuset.cpus"
			cat "$dir/cpuset.mems" >"$dir/outlast-$$/cpuset.mems"
		fi
	done </proc/self/cgroup
	spawn unshare "$SELF" _unshare
	wait_for 20 "the namespaces" test -e "$STATE/entered"
	child=$(pgrep -P "$(live_pid unshare)")
	record node "$child"
}

enter_namespaces() {
	local dir
	while read -r dir; do echo $$ >"$dir/cgroup.procs"; done <"$STATE/cgroups"
	unset {http,https,all,no}_proxy {HTTP,HTTPS,ALL,NO}_PROXY
	exec unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child \
		--mount-proc --propagation private "$SELF" _node
}

# The first steps of PID 1: give the node its own view of everything that it would change.
isolate() {
	local controller dir
	[[ $$ == 1 ]] || die "_node is internal"
	hostname outlast-node
	ip link set lo up
	umount -R /sys
	mount -t sysfs -o ro sysfs /sys
	mount -t tmpfs tmpfs /sys/fs/cgroup
	while IFS=: read -r _ controller _; do
		dir=/sys/fs/cgroup/${controller#name=}
		case $controller in
		'') mount --mkdir -t cgroup2 cgroup2 /sys/fs/cgroup/unified ;;
		name=*) mount --mkdir -t cgroup -o "none,$controller" cgroup "$dir" ;;
		*) mount --mkdir -t cgroup -o "$controller" cgroup "$dir" ;;
		esac
	done </proc/self/cgroup
	# Sysctls are read-only, but for net.*, which belong to this network namespace.
	mount --bind /proc/sys/net /proc/sys/net
	mount --rbind /proc/sys /proc/sys
	mount -o remount,bind,ro /proc/sys
	for dir in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$dir"; done
	# Writes to /etc go to an overlay, which also hides the host's name server.
	mkdir "$STATE"/{etc,etc-work}
	mount -t overlay -o "lowerdir=/etc,upperdir=$STATE/etc,workdir=$STATE/etc-work" overlay /etc
	rm -f /etc/resolv.conf
	echo "nameserver 127.0.0.1" >/etc/resolv.conf
	echo "127.0.0.1 localhost outlast-node" >/etc/hosts
	mount --make-rshared /
	touch "$STATE/entered"
}

# daemon NAME COMMAND...: start a process inside the node. It ends when PID 1 does.
daemon() { "${@:2}" >"$STATE/logs/$1.log" 2>&1 & }

# relay_host_ports PORTS, on the host, pairs with serve_host_ports PORTS, in the node.
relay_host_ports() {
	local port
	for port in ${1//,/ }; do
		[[ $port =~ ^[0-9]+$ ]] || die "not a port: $port"
		spawn "host-$port" socat -t 60 "UNIX-LISTEN:$STATE/sock/host-$port,fork,backlog=512" "TCP:127.0.0.1:$port,nodelay"
	done
}
serve_host_ports() {
	local port
	for port in ${1//,/ }; do
		daemon "node-$port" socat -t 60 "TCP-LISTEN:$port,bind=$HOST_IP,fork,reuseaddr,nodelay,backlog=512" "UNIX:$STATE/sock/host-$port"
	done
}

# in_node NSENTER_FLAGS... COMMAND...
in_node() {
	local pid
	pid=$(live_pid node) || die "not up"
	nsenter -t "$pid" "$@"
}

remove_cgroup() { [[ ! -d $1 ]] || find "$1" -depth -type d -exec rmdir {} +; }

# When PID 1 ends, the kernel ends all else in the node and drops its mounts and network.
stop_all() {
	local file pid dir
	if pid=$(live_pid node); then
		kill -KILL "$pid"
		wait_for 180 "the node to end" gone unshare
	fi
	for file in "$STATE"/pids/*; do
		if pid=$(live_pid "${file##*/}"); then kill -KILL -- "-$pid"; fi
	done
	[[ -f $STATE/cgroups ]] || return 0
	while read -r dir; do wait_for 30 "$dir to empty" remove_cgroup "$dir"; done <"$STATE/cgroups"
}

down() {
	[[ -d $STATE/pids ]] || return 0
	stop_all
	rm -rf --one-file-system "$STATE"
}
