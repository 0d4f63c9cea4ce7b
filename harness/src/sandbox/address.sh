#!/bin/sh
# Gives a container with no network an address of its own, and then becomes the step's user for good. The arguments
# are that user, the group and the command. Both ends of the link lie in the container, so it leads nowhere.
user=$1 group=$2
shift 2
# Any command may fail on a kernel that lacks it, and the step then has less of an address.
/usr/sbin/ip -force -batch - >/dev/null 2>&1 <<END
link add own0 type veth peer name own1
link set own0 addrgenmode none
link set own1 addrgenmode none
address add 10.0.2.15/24 dev own0
link set own0 up
link set own1 up
route add default via 10.0.2.2
ntable change name arp_cache dev own0 retrans 10
END
# The engine gave these to root, and a step may open /dev/stdout by name.
/usr/bin/chown "$user:$group" /proc/self/fd/1 /proc/self/fd/2
exec /usr/bin/setpriv --reuid "$user" --regid "$group" --clear-groups --inh-caps -all --bounding-set -all -- "$@"
