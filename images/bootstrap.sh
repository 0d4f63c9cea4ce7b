#!/bin/sh
# Makes `rootfs.tar` in the current folder from this machine's own apt sources, for an engine that
# can reach no image registry. It needs no root: packages are only unpacked here, and
# base.Dockerfile lets dpkg install them.
set -eu
umask 022

here=$PWD
root=$here/root
mkdir -p state/lists/partial cache/archives/partial "$root/debs"
: >state/status

# The empty status file makes apt believe that nothing is installed. The machine's hooks are
# dropped because they act on the machine's own folders.
cat >apt.conf <<EOF
Dir::State "$here/state";
Dir::State::status "$here/state/status";
Dir::Cache "$here/cache";
APT::Sandbox::User "$(id -un)";
APT::Install-Recommends "false";
Acquire::Languages "none";
Acquire::Retries "3";
Debug::NoLocking "true";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear DPkg::Post-Invoke;
EOF

# A third party's unreachable source must not stop us; a missing distribution fails just below.
apt-get -c apt.conf update || true
# shellcheck disable=SC2016 # apt expands these fields
apt-get -c apt.conf indextargets --format '$(ORIGIN)|deb $(REPO_URI) $(RELEASE) $(COMPONENT)' \
    'Identifier: Packages' | sed -nE 's/^(Debian|Ubuntu)\|//p' | sort -u >sources.list
if [ ! -s sources.list ]; then
    echo "no Debian or Ubuntu archive among this machine's apt sources answered" >&2
    exit 1
fi
apt-get -c apt.conf install --download-only --yes \
    '?essential' apt mawk '?exact-name(usr-is-merged)'

for folder in bin sbin lib lib64; do
    mkdir -p "$root/usr/$folder"
    ln -s "usr/$folder" "$root/$folder"
done
for deb in cache/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink --no-same-owner -p -C "$root"
    mv "$deb" "$root/debs/"
done

# The image goes on using this machine's mirrors, through its proxy and its certificate authorities.
cp sources.list "$root/etc/apt/sources.list"
settings=$root/etc/apt/apt.conf.d/90host
apt-config dump Acquire::http::Proxy Acquire::https::Proxy >"$settings"
echo 'Acquire::Languages "none";' >>"$settings"
bundle=${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}
if [ -r "$bundle" ]; then
    cat "$bundle" >"$root/etc/apt/host-authorities.crt"
    echo 'Acquire::https::CaInfo "/etc/apt/host-authorities.crt";' >>"$settings"
fi

tar -c --owner=0 --group=0 --numeric-owner -f rootfs.tar -C "$root" .
