#!/bin/sh
# Reports what a toolchain is. The arguments are its rustc and the variant's flags.
set -e
cargo=${1%/*}/cargo
if [ ! -x "$cargo" ]; then
    echo "it has no bin/cargo; install one there, as \`./x install cargo\` does"
    exit 1
fi
if [ ! -x /bin/bash ]; then
    echo "the image has no /bin/bash, which the steps of crates need"
    exit 1
fi
"$cargo" --version
"$@" --print cfg >/dev/null
"$1" -vV | sed -n -e 's/^release: /version=/p' -e 's/^host: /host=/p' -e 's/^commit-hash: \([0-9a-f]*\)$/commit=\1/p' >>"$PKGEVAL_REPORT"
