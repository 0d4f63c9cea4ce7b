#!/bin/bash
# Builds the Julia in the working directory into $PKGEVAL_PREFIX. The argument is a folder that
# lasts from one build to the next.
set -euo pipefail
shopt -s nullglob
cache=$1
recipe=${0%/*}

# Flags that are part of the source stay, and ours override them.
{ echo; cat "$recipe/Make.user"; } >>Make.user

# Julia's default is this very processor, and such a build crashes on an older one. These are the targets of the
# official builds. The newest of them need the LLVM of Julia 1.11.
case $(uname -m) in
    x86_64)
        targets='generic;sandybridge,-xsaveopt,clone_all;haswell,-rdrnd,base(1)'
        newest=';x86-64-v4,-rdrnd,base(1)'
        ;;
    aarch64)
        targets='generic;cortex-a57;thunderx2t99;carmel,clone_all'
        newest=';apple-m1,base(3);neoverse-512tvb,-rand,-fpac,base(3)'
        ;;
    *) targets=generic newest= ;;
esac
if [[ -f VERSION ]] && { echo 1.11; cat VERSION; } | sort --version-sort --check=quiet; then
    targets+=$newest
fi
cat >>Make.user <<END
ifeq (\$(MARCH)\$(MCPU)\$(JULIA_CPU_TARGET),)
JULIA_CPU_TARGET := $targets
endif
END
echo "Make.user:"
cat Make.user

# The source comes without its repository, from which Julia would read its own version.
if [[ -f base/version_git.sh && -n ${PKGEVAL_COMMIT-} ]]; then
    number=0 tagged=true
    if grep -q -- - VERSION && ((PKGEVAL_BUILD_NUMBER > 0)); then
        number=$PKGEVAL_BUILD_NUMBER tagged=false
    fi
    date=$(date -u -d "@$PKGEVAL_COMMIT_TIME" '+%Y-%m-%d %H:%M UTC')
    values="\"$PKGEVAL_COMMIT\", \"${PKGEVAL_COMMIT:0:10}\", \"\", $number, \"$date\", $tagged, 0, $PKGEVAL_COMMIT_TIME.0"
    # These two fields came in November 2021.
    if grep -q build_system_commit base/version_git.sh; then
        values+=', "", ""'
    fi
    sh base/version_git.sh base NO_GIT |
        sed -e '/^# Default output/d' -e "s/^\(const GIT_VERSION_INFO = GitVersionInfo\)(.*/\1($values)/" >base/version_git.jl
fi

export PATH=/usr/lib/ccache:$PATH CCACHE_DIR=$cache/ccache CCACHE_MAXSIZE=10G

# An archive has its version in its name, so one folder serves every commit. The lists of artifacts
# have none, so they are kept by the files that pin them.
pins=$(cat deps/*.version deps/*.make stdlib/*_jll/Project.toml /dev/null | sha256sum)
lists=$cache/artifact-lists/${pins%% *}
for folder in deps/srccache stdlib/srccache; do
    mkdir -p "$folder" "$cache/downloads/$folder"
    for archive in "$cache/downloads/$folder"/*; do
        [[ -e $folder/${archive##*/} ]] || ln -s "$archive" "$folder/"
    done
done
[[ ! -d $lists ]] || cp -r "$lists/." .

bash -e "$recipe/commands.sh"

# A download that was cut short would fail every later build, so only a build that succeeded adds to
# the cache, and by a rename.
keep() {
    mkdir -p "${2%/*}"
    local partial
    partial=$(mktemp "$cache/partial.XXXXXX")
    cp "$1" "$partial"
    mv "$partial" "$2"
}
for archive in deps/srccache/* stdlib/srccache/*; do
    [[ -L $archive || ! -f $archive ]] || keep "$archive" "$cache/downloads/$archive"
done
for list in stdlib/*_jll/StdlibArtifacts.toml; do
    keep "$list" "$lists/$list"
done

# Julia 1.6 installs a debug build beside a release one, and it is the debug build that was asked for.
if [[ -e $PKGEVAL_PREFIX/bin/julia-debug ]]; then
    ln -sf julia-debug "$PKGEVAL_PREFIX/bin/julia"
fi
