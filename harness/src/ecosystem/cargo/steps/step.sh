#!/bin/sh
# Checks, builds or tests a crate. The arguments are that goal and cargo's options.
goal=$1
shift
# One stream keeps cargo's lines whole and in order.
exec 2>&1
# A crate's own cargo settings would name sources that are out of reach.
cd /pkgeval || exit
# Two steps may each have run one build script, and cargo rebuilds whatever is older than the run that it finds.
find "$CARGO_TARGET_DIR" -type f -exec touch -r "$0" {} +

measured() {
    [ ! -x /usr/bin/time ] ||
        set -- /usr/bin/time --quiet --append --output "$PKGEVAL_REPORT" --format 'user=%U\nsystem=%S\nkibibytes=%M' "$@"
    "$@" --message-format "$PKGEVAL_MESSAGES"
}

if [ "$goal" != test ]; then
    measured "$CARGO" "$goal" "$@"
    exit
fi
measured "$CARGO" test --no-run "$@"
status=$?
# Tests that do not compile are a lesser failure than a crate that does not.
if [ $status = 0 ] || "$CARGO" check "$@" >/dev/null 2>&1; then
    echo testing= >>"$PKGEVAL_REPORT"
fi
[ $status = 0 ] || exit $status
exec "$CARGO" test --no-fail-fast "$@"
