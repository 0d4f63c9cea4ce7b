#!/bin/sh
# Checks, builds, lints, documents or tests a crate. The arguments are that goal and cargo's options.
export PKGEVAL_GOAL="$1"
shift
# One stream keeps cargo's lines whole and in order.
exec 2>&1
# A dependency's files may name the target folder of the step that compiled them.
[ -e /pkgeval/target ] || ln -s "$PKGEVAL_TARGET" /pkgeval/target
# Below, loading a locale would take sed, find and grep longer than their work.
# cargo runs a build script again if a file that it watches is missing. It must not find its own work of an earlier step.
while read -r name folder; do
    for output in /pkgeval/target/debug/build/"$name"-????????????????/output; do
        [ -f "$output" ] || continue
        LC_ALL=C sed -n 's/^cargo::\{0,1\}rerun-if-changed=//p' "$output" | (
            cd "$folder" || exit 0
            while read -r file; do [ -e "$file" ] || exit 1; done
        ) || rm -r "${output%/*}"
    done
done </pkgeval/build-scripts
# Two steps may each have run one build script, and cargo rebuilds whatever is older than the run that it finds.
: >/pkgeval/started
LC_ALL=C find /pkgeval/target/ -type f -exec touch -r /pkgeval/started {} +

# `rustc.sh` tells the calls of this cargo from those that the crate makes.
cargo() (
    read -r PKGEVAL_CARGO _ </proc/self/stat
    export PKGEVAL_CARGO
    verb=$1
    shift
    exec "$CARGO" "$verb" --message-format "$PKGEVAL_MESSAGES" "$@"
)

# With the features and the flags that docs.rs would use, which are those of a nightly.
document_again() (
    echo checked= >>"$PKGEVAL_REPORT"
    echo "Documenting it again, as docs.rs does"
    export DOCS_RS=1 RUSTC_BOOTSTRAP=1
    eval "cargo rustdoc $(cat /pkgeval/docs-rs)"
)

case $PKGEVAL_GOAL in
# There is one call, as for a user: a build script need not work a second time.
test) cargo test --no-fail-fast "$@" ;;
clippy) cargo clippy --all-targets "$@" ;;
doc) cargo doc --no-deps --document-private-items "$@" && if [ -f /pkgeval/docs-rs ]; then document_again; fi ;;
*) cargo "$PKGEVAL_GOAL" "$@" ;;
esac
status=$?

# A benchmark that needs a nightly must not hide what the crate itself now fails in.
if [ "$PKGEVAL_GOAL" = clippy ] && [ $status != 0 ] && cargo clippy "$@" >/dev/null 2>&1; then
    echo checked= >>"$PKGEVAL_REPORT"
fi

if LC_ALL=C grep -Eqs '^(crash\.|uncompiled=)' "$PKGEVAL_REPORT"; then
    sed -n 's/^crash\.[0-9]*=/\n/p' "$PKGEVAL_REPORT"
    if grep -q '^uncompiled=' "$PKGEVAL_REPORT"; then
        status=101
        # Tests that do not compile are a lesser failure than a crate that does not.
        if ! grep -q '^broken=' "$PKGEVAL_REPORT" && cargo check "$@" >/dev/null 2>&1; then
            echo checked= >>"$PKGEVAL_REPORT"
        fi
    fi
fi
exit $status
