# Where packages are built and tested: the tools that their scripts take for granted, a virtual
# display with a font, a debugger for native backtraces, and GNU time for a compiler's peak memory.
# The editors and the pager are for `pkgeval shell`.
# With no network, ip and setpriv give a step an address, and socat leads to pkgeval's own Pkg server.
ARG BASE
FROM ${BASE}
# Some storage drivers compare every file for each instruction, so this comes while they are few.
LABEL pkgeval.gives-address=true
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      build-essential ca-certificates cmake curl fonts-dejavu-core gdb git iproute2 libssl-dev pkg-config socat time \
      unzip xauth xvfb less nano vim-tiny \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/*.bin /var/cache/apt/archives/*.deb
