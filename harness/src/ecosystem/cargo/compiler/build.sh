#!/bin/bash
# Builds the Rust in the working directory into $PKGEVAL_PREFIX. The arguments are a folder that lasts
# from one build to the next, and further options for `configure`.
set -euo pipefail
cache=$1
shift

# The source comes without its repository, so the build system cannot fetch the submodules.
while read -r commit path; do
    case $path in '' | src/gcc | src/tools/enzyme) continue ;; esac
    [[ ! -d $path || -z $(ls -A "$path") ]] || continue
    key=$(git config --file .gitmodules --get-regexp '\.path$' | awk -v path="$path" '$2 == path { print $1 }')
    mirror=$cache/submodules/$path
    git init --quiet --bare "$mirror"
    if ! git --git-dir "$mirror" rev-parse --quiet --verify "refs/kept/$commit" >/dev/null; then
        echo "Fetching $path"
        git --git-dir "$mirror" fetch --quiet --depth 1 -- "$(git config --file .gitmodules "${key%.path}.url")" "$commit:refs/kept/$commit"
    fi
    mkdir -p "$path"
    GIT_INDEX_FILE=$(mktemp -u) git --git-dir "$mirror" --work-tree "$path" read-tree --reset -u "$commit"
done <<<"$PKGEVAL_SUBMODULES"

# Its own downloads are not cached: before May 2024 it could not move a file to another mount.
export CARGO_HOME=$cache/cargo CCACHE_DIR=$cache/ccache CCACHE_MAXSIZE=10G

# Prebuilt LLVM is chosen by the repository's history, which is not here.
./configure --prefix="$PKGEVAL_PREFIX" --sysconfdir=etc --release-channel=dev --disable-docs --disable-manage-submodules \
    --enable-extended --enable-cargo-native-static --enable-ccache \
    --set llvm.ninja=false --set llvm.download-ci-llvm=false "$@"

bash -e "${0%/*}/commands.sh"
