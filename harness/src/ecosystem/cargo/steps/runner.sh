#!/bin/bash
# Runs a test program for a cargo before 1.66, and says how it failed in the words of later ones.
# The older ones tell of only one failure, after all programs have run.
[ "$PPID" = "${PKGEVAL_CARGO-}" ] || exec "$@"
"$@"
status=$?
[ $status != 0 ] || exit 0
echo "error: test failed, to rerun pass \`${1##*/}\`"
if [ $status -gt 128 ] && signal=$(kill -l $status 2>/dev/null); then
    echo "  process didn't exit successfully: \`$1\` (signal: $((status - 128)), SIG$signal)"
elif [ $status != 101 ]; then
    echo "  process didn't exit successfully: \`$1\` (exit status: $status)"
fi
exit 101
