#!/bin/bash
# Stands between rustc and its callers. It notes the crashes that a build script or a test would swallow, measures
# each of cargo's calls, and lets cargo go on after a test program that does not compile.
#
# It needs bash, since dash drops variables such as `CARGO_BIN_EXE_my-tool`.
rustc=@RUSTC@
# Under its other names it stands before rustdoc, or before the clippy-driver that cargo puts before rustc.
case ${0##*/} in
rustdoc) rustc=${rustc%/*}/rustdoc ;;
wrapper)
    [[ $1 == */clippy-driver ]] || exec "$@"
    rustc=$1
    shift
    ;;
esac
[[ -n $PKGEVAL_REPORT && -n $PKGEVAL_CARGO ]] || exec "$rustc" "$@"
said=$PKGEVAL_REPORT.$$

# A call as one line, which no other output can get into. `log/call.rs` reads it.
report() {
    local ending="exit status $status"
    ((status <= 128)) || ending=SIG$(kill -l $status)
    printf '␟%s␟%s␟' "$1" "$ending"
    # An error can have a warning among its notes.
    LC_ALL=C sed -E -e '/"level":"error/b' -e '/"level":"warning"|^\{.*"artifact":|^ +([0-9]+: |at )/d' "$said" |
        "${@:2}" | sed 's/$/␟/' | tr -d '\n'
    echo
}

end_as_rustc() {
    [[ ! -e $said ]] || rm -f "$said"
    ((status <= 128)) || kill -s "$(kill -l $status)" $$
    exit $status
}

caller=$PPID
# `cargo clippy` starts another cargo, which is the one that compiles.
[[ $PKGEVAL_GOAL != clippy ]] || read -r _ _ _ caller _ <"/proc/$PPID/stat"
if [[ $caller != "$PKGEVAL_CARGO" ]]; then
    { "$rustc" "$@"; } 2>"$said"
    status=$?
    [[ ! -s $said ]] || cat "$said" >&2
    if ((status > 100)) || { ((status > 0)) && grep -aq 'LLVM ERROR' "$said"; }; then
        # Only the first megabyte of the step's report is read.
        if [[ ! -s $PKGEVAL_REPORT ]] || (($(wc -c <"$PKGEVAL_REPORT") < 500000)); then
            printf '%s\n' crashed= "crash.$$=$(report '' tail -c 16000)" >>"$PKGEVAL_REPORT"
        fi
    fi
    end_as_rustc
fi

read -r -a flags <<<"$PKGEVAL_RUSTC_FLAGS"
set -- "$@" "${flags[@]}"
name='' source='' folder='' suffix='' is_for_tests='' previous=''
for word; do
    case $previous:$word in
    --crate-name:*) name=$word ;;
    --out-dir:* | -o:*) folder=$word ;;
    -C:extra-filename=*) suffix=${word#*=} ;;
    # A test program with its own harness gets only the second.
    *:--test | --cfg:test) is_for_tests=1 ;;
    *:-*) ;;
    *) [[ -n $source || -z $name ]] || source=$word ;;
    esac
    previous=$word
done
[[ -n $folder ]] || exec "$rustc" "$@"
# That crate is empty, and only asks for the others.
[[ $name != pkgeval_root || -z $CARGO_PRIMARY_PACKAGE ]] || exit 0
[[ $folder != */examples ]] || is_for_tests=1

set -- "$rustc" "$@"
[[ ! -x /usr/bin/time ]] || set -- /usr/bin/time --quiet --append --output "$PKGEVAL_REPORT" --format "kibibytes.$$=%M" "$@"
if [[ $PKGEVAL_GOAL == test && -n $is_for_tests ]]; then
    exec {errors}>"$said"
else
    exec {errors}>&2
fi
# The harness counts the instructions of this shell's further children once it has hung up.
[[ ! -S @COUNTER@ ]] || socat -u UNIX-CONNECT:@COUNTER@ /dev/null 2>/dev/null
TIMEFORMAT="seconds.$$=%3U %3S"
{ time "$@" 2>&"$errors" {errors}>&-; } 2>>"$PKGEVAL_REPORT"
status=$?
((status <= 100)) || echo crashed= >>"$PKGEVAL_REPORT"
[[ $PKGEVAL_GOAL == test ]] || end_as_rustc

# The CPU time of cargo and of all its children so far. The last call's is that of the whole compilation.
read -r -a cargo <"/proc/$PPID/stat"
read -r -a own <"/proc/$$/stat"
echo "ticks=$((cargo[13] + cargo[14] + cargo[15] + cargo[16] + own[15] + own[16]))" >>"$PKGEVAL_REPORT"

if ((status == 0)); then
    [[ ! -s $said ]] || cat "$said" >&2
elif [[ -z $is_for_tests && -n $CARGO_PRIMARY_PACKAGE ]]; then
    echo broken= >>"$PKGEVAL_REPORT"
else
    echo uncompiled= >>"$PKGEVAL_REPORT"
    if [[ -n $is_for_tests ]]; then
        [[ $source == /* ]] || source=$PWD/$source
        if [[ $PKGEVAL_MESSAGES == json ]]; then
            report "${source#"$CARGO_MANIFEST_DIR"/}" head -c 1000000
        else
            cat "$said" >&2
        fi
        # cargo runs this in the program's place. Without the list of sources it never takes it for fresh.
        rm -f "$folder/$name$suffix" "$folder/$name$suffix.d"
        printf '#!/bin/sh\necho "pkgeval: this program did not compile"\nexit 101\n' >"$folder/$name$suffix"
        chmod +x "$folder/$name$suffix"
        status=0
    fi
fi
end_as_rustc
