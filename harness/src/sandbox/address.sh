#!/bin/sh
# Gives a container with no network an address of its own. Both ends of the link lie in the container, so it leads nowhere.
# The arguments are the step's user with its group, and the command to go on with.
owner=$1
shift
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
/usr/bin/chown "$owner" /proc/self/fd/1 /proc/self/fd/2
exec "$@"
