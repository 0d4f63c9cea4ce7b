#!/bin/sh
# Runs a step's command, ends what that leaves running, and notes how it went.
[ -z "${PKGEVAL_TOOLS-}" ] || PATH=$PATH:$PKGEVAL_TOOLS
unset PKGEVAL_TOOLS
if [ "$1" = xvfb-run ] && ! command -v xvfb-run >/dev/null; then
    echo "pkgeval: this image has no xvfb-run, so there is no display"
    shift 2
fi
if [ -S /pkgeval/server ] && command -v socat >/dev/null; then
    socat TCP4-LISTEN:61111,bind=127.0.0.1,backlog=64,fork UNIX-CONNECT:/pkgeval/server 2>/dev/null &
    # shellcheck disable=SC2086,SC2163 # it is a list of assignments
    export $PKGEVAL_WITH_SERVER
fi
unset PKGEVAL_WITH_SERVER

"$@"
status=$?

kill -s KILL -- -1 2>/dev/null
# The cgroup's counters tell an out-of-memory kill of any child from a failure, and vanish with the container.
# This uses only built-ins, since the process limit may allow nothing else.
for counter in memory.events memory.peak pids.events cpu.stat \
    memory/memory.oom_control memory/memory.max_usage_in_bytes pids/pids.events cpuacct/cpuacct.usage; do
    [ -r "/sys/fs/cgroup/$counter" ] || continue
    while read -r first second; do
        echo "${counter##*/}${second:+.$first}=${second:-$first}"
    done <"/sys/fs/cgroup/$counter"
done >/pkgeval/out/counters
echo "status=$status" >>/pkgeval/out/counters
exit $status
