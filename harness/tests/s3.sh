#!/usr/bin/env bash
# Runs SeaweedFS as an S3 server on loopback, with the bucket `pkgeval`, for the user in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
#
#     s3.sh --install          only installs it from conda-forge, into target/seaweedfs
#     s3.sh FOLDER PORT        keeps its data in FOLDER, and takes PORT and the seven ports after it
set -euo pipefail
prefix=$(dirname "$(realpath "$0")")/../../target/seaweedfs
mkdir -p "$(dirname "$prefix")"
# Several tests may start it at once.
# shellcheck disable=SC2016 # The inner shell expands it.
flock "$prefix.lock" sh -c '[ -x "$1/bin/weed" ] || micromamba create --quiet --yes --prefix "$1" --channel conda-forge seaweedfs' sh "$prefix"
[[ $1 != --install ]] || exit 0

folder=$1 port=$2
mkdir -p "$folder"
cd "$folder"
rm -f ready
(
    ask() {
        curl --silent --fail --noproxy '*' --output /dev/null --aws-sigv4 aws:amz:us-east-1:s3 "$@" \
            --header "x-amz-content-sha256: UNSIGNED-PAYLOAD" --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
            "http://127.0.0.1:$port/pkgeval"
    }
    until ask --head || ask --request PUT; do
        kill -0 $$ 2>/dev/null || exit 0
        sleep 0.2
    done
    touch ready
) &
exec "$prefix/bin/weed" -logtostderr server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
    -master.volumeSizeLimitMB=1024 -volume.max=64 -volume.minFreeSpace=100MiB -volume.preStopSeconds=0 \
    -s3 -s3.port="$port" -s3.port.grpc=$((port + 1)) -s3.port.iceberg=0 -s3.localSocket=s3.sock \
    -master.port=$((port + 2)) -master.port.grpc=$((port + 3)) -volume.port=$((port + 4)) -volume.port.grpc=$((port + 5)) \
    -filer.port=$((port + 6)) -filer.port.grpc=$((port + 7)) -filer.localSocket=filer.sock
