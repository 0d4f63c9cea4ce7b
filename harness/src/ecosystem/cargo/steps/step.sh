#!/bin/sh
# Checks, builds or tests a crate. The arguments are that goal and cargo's options.
export PKGEVAL_GOAL="$1"
shift
# One stream keeps cargo's lines whole and in order.
exec 2>&1
# A dependency's files may name the target folder of the step that compiled them.
[ -e /pkgeval/target ] || ln -s "$PKGEVAL_TARGET" /pkgeval/target
# cargo runs a build script again if a file that it watches is missing. It must not find its own work of an earlier step.
while read -r name folder; do
    for output in /pkgeval/target/debug/build/"$name"-????????????????/output; do
        [ -f "$output" ] || continue
        sed -n 's/^cargo::\{0,1\}rerun-if-changed=//p' "$output" | (
            cd "$folder" || exit 0
            while read -r file; do [ -e "$file" ] || exit 1; done
        ) || rm -r "${output%/*}"
    done
done </pkgeval/build-scripts
# Two steps may each have run one build script, and cargo rebuilds whatever is older than the run that it finds.
touch "$0"
find /pkgeval/target/ -type f -exec touch -r "$0" {} +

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
