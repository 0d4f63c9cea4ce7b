#!/bin/bash
# Finds the call of `opt` or `llc` that fails on module.ll as the compiler did, and shrinks the module for it.
#
# The arguments are the text that the failure prints, which is empty for a crash that prints none, the seconds that
# `llvm-reduce` may take, the name that the compiler gave the pass, and then the commands to try before it is looked up.
export MESSAGE=$1
seconds=$2 pass=$3
shift 3

cat >shows.sh <<'END'
#!/bin/bash
said=$(timeout 20 $COMMAND "$1" -o /dev/null 2>&1)
status=$?
if [[ -n $MESSAGE ]]; then [[ $status != 0 && $said == *"$MESSAGE"* ]]; else ((status > 128)); fi
END
chmod +x shows.sh

# A class such as `LoopVectorizePass` is `loop-vectorize` in a pipeline.
plain=$(tr -dc '[:alnum:]' <<<"${pass%Pass}" | tr '[:upper:]' '[:lower:]')
named=$(opt --print-passes 2>/dev/null | sed 's/^ *//; s/<.*//' | while read -r name; do
    [[ ${name//-/} != "$plain" ]] || echo "opt -passes=$name"
done)
processor=$(llc --version 2>/dev/null | sed -n 's/^ *Host CPU: \([a-z]\)/\1/p')

while read -r command; do
    for option in '' ${processor:+" -mcpu=$processor"}; do
        export COMMAND=$command$option
        if [[ -n $command ]] && command -v "${command%% *}" >/dev/null && ./shows.sh module.ll; then
            echo "command=$COMMAND" >>"$PKGEVAL_REPORT"
            # It saves each smaller module as it goes.
            ! command -v llvm-reduce >/dev/null || timeout "$seconds" llvm-reduce --test=./shows.sh module.ll >/dev/null 2>&1
            [[ ! -f reduced.ll ]] || ./shows.sh reduced.ll || rm reduced.ll
            exit 0
        fi
    done
done < <(printf '%s\n' "$named" "$@")
