# The stand-in for Debian's own image: what bootstrap.sh unpacked, now properly installed.
FROM scratch
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
ADD rootfs.tar /
# Maintainer scripts need awk, the users and the C library before dpkg can order the rest itself.
RUN export DEBIAN_FRONTEND=noninteractive \
 && touch /var/lib/dpkg/status \
 && ln -s mawk /usr/bin/awk \
 && printf '#!/bin/sh\nexit 101\n' > /usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d \
 && printf '%s\n' force-unsafe-io 'path-exclude /usr/share/doc/*' 'path-exclude /usr/share/locale/*' \
      'path-exclude /usr/share/man/*/*' > /etc/dpkg/dpkg.cfg.d/container \
 && for first in base-passwd base-files dpkg libc6; do dpkg --force-depends --install /debs/"$first"_*.deb; done \
 && rm /usr/bin/awk \
 && dpkg --force-depends --install /debs/mawk_*.deb \
 && dpkg --force-depends --force-confold --skip-same-version --unpack /debs/*.deb \
 && dpkg --force-depends --force-confold --configure --pending \
 && rm -r /debs
