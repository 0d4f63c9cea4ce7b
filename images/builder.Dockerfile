# Where compilers are built from source. It starts from the runner, so that what is built here
# finds the same C library when it runs there.
ARG BASE
FROM ${BASE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      bzip2 ccache file gfortran libatomic1 m4 patchelf perl python3 wget xz-utils \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/*.bin /var/cache/apt/archives/*.deb
