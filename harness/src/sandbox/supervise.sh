#!/bin/sh
# The first process of every container. It runs the command, and `counters.sh` follows it.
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
# shellcheck disable=SC2034 # what follows this script reads it
status=$?

kill -s KILL -- -1 2>/dev/null
