# shellcheck shell=sh
# What a reused container's first process does after each step. It prints the step's exit code, unless that has left something.
answer=$?
# Starting a subshell makes it collect the dead, which `kill` would go on finding.
while kill -s KILL -- -1 2>/dev/null; do (:); done
for folder in /dev/shm /dev/mqueue /run/lock; do
    for file in "$folder"/* "$folder"/.[!.]* "$folder"/..?*; do
        if [ -e "$file" ] || [ -L "$file" ]; then answer=left; fi
    done
done
for table in /proc/sysvipc/*; do
    # The first line is a heading.
    if { read -r _ && read -r _; } <"$table"; then answer=left; fi
done
echo "$answer"
