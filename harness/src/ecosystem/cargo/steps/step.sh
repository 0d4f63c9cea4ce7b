#!/bin/sh
# Checks, builds or tests a crate. The arguments are that goal and cargo's options.
export PKGEVAL_GOAL="$1"
shift
# One stream keeps cargo's lines whole and in order.
exec 2>&1
# A crate's own cargo settings would name sources that are out of reach.
cd /pkgeval || exit
# Two steps may each have run one build script, and cargo rebuilds whatever is older than the run that it finds.
find target/ -type f -exec touch -r "$0" {} +

# `rustc.sh` tells the calls of this cargo from those that the crate makes.
# shellcheck disable=SC2016 # the inner shell expands these
as_cargo='export PKGEVAL_CARGO=$$; exec "$CARGO" "$@" --message-format "$PKGEVAL_MESSAGES"'

if [ "$PKGEVAL_GOAL" = test ]; then
    # There is one call, as for a user: a build script need not work a second time.
    sh -c "$as_cargo" sh test --no-fail-fast "$@"
elif [ -x /usr/bin/time ]; then
    /usr/bin/time --quiet --append --output "$PKGEVAL_REPORT" --format 'user=%U\nsystem=%S\nkibibytes=%M' \
        sh -c "$as_cargo" sh "$PKGEVAL_GOAL" "$@"
else
    sh -c "$as_cargo" sh "$PKGEVAL_GOAL" "$@"
fi
status=$?

if [ -s "$PKGEVAL_REPORT" ]; then
    sed -n 's/^crash\.[0-9]*=/\n/p' "$PKGEVAL_REPORT"
    if grep -q '^uncompiled=' "$PKGEVAL_REPORT"; then
        status=101
        # Tests that do not compile are a lesser failure than a crate that does not.
        if ! grep -q '^broken=' "$PKGEVAL_REPORT" && sh -c "$as_cargo" sh check "$@" >/dev/null 2>&1; then
            echo checked= >>"$PKGEVAL_REPORT"
        fi
    fi
fi
exit $status
