# shellcheck shell=sh disable=SC2154 # the script that this is part of sets `status`
# Copies the cgroup's counters, which tell an out-of-memory kill of any child from a failure, and which vanish with
# the container. It uses only built-ins, since the process limit may allow nothing else.
for counter in memory.events memory.peak pids.events cpu.stat \
    memory/memory.oom_control memory/memory.max_usage_in_bytes pids/pids.events cpuacct/cpuacct.usage; do
    [ -r "/sys/fs/cgroup/$counter" ] || continue
    while read -r first second; do
        echo "${counter##*/}${second:+.$first}=${second:-$first}"
    done <"/sys/fs/cgroup/$counter"
done >/pkgeval/out/counters
echo "status=$status" >>/pkgeval/out/counters
