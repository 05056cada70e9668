ARG BASE=node:20.20.2-bookworm-slim
ARG MICROMAMBA=mambaorg/micromamba:2.9.0

# One image for the worker, the server, their jobs, and llama.cpp on a CPU.
# Behind a mirror, pass the build secrets `ca` (a whole bundle), `condarc` and `npmrc`. No layer keeps them.

FROM ${MICROMAMBA} AS micromamba

FROM ${BASE} AS dependencies
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates \
 && rm -rf /var/lib/apt/lists/*

# It stays in the image, for the Python jobs to install their environment with.
COPY --from=micromamba /bin/micromamba /usr/local/bin/micromamba

# The version is that of adapters/tools/packages.ts. MKL's kernels all stay, since it picks one for the processor.
RUN --mount=type=secret,id=ca --mount=type=secret,id=condarc,target=/root/.condarc \
    if [ -s /run/secrets/ca ]; then export MAMBA_SSL_VERIFY=/run/secrets/ca; fi \
 && CONDA_REGISTER_ENVS=false micromamba create --yes --quiet --root-prefix /tmp/mamba --prefix /opt/llama.cpp \
      --override-channels --channel conda-forge 'llama.cpp=9222=cpu*' \
 && cd /opt/llama.cpp \
 && find bin -mindepth 1 ! -name llama-server ! -name llama-quantize ! -name llama-perplexity -delete \
 && rm -rf include sbin lib/*.a lib/libarcher* lib/libompd* lib/libmkl_blacs* lib/libmkl_cdft* lib/libmkl_gf* \
      lib/libmkl_scalapack* lib/libmkl_tbb* lib/libmkl_*ilp64* /tmp/mamba /root/.cache \
 && ln -s /opt/llama.cpp/bin/* /usr/local/bin/

WORKDIR /app
COPY package.json package-lock.json ./
# Temporal's package holds its native library for five systems.
RUN --mount=type=secret,id=ca --mount=type=secret,id=npmrc,target=/root/.npmrc \
    if [ -s /run/secrets/ca ]; then export NODE_EXTRA_CA_CERTS=/run/secrets/ca; fi \
 && npm ci --omit=dev --ignore-scripts --no-audit --no-fund --no-update-notifier --cache /tmp/npm \
 && find node_modules/@temporalio/core-bridge/releases -mindepth 1 -maxdepth 1 \
      ! -name "$(uname -m)-unknown-linux-gnu" -exec rm -r {} + \
 && rm -rf /tmp/npm /tmp/node-compile-cache

FROM dependencies AS build
RUN --mount=type=secret,id=ca --mount=type=secret,id=npmrc,target=/root/.npmrc \
    if [ -s /run/secrets/ca ]; then export NODE_EXTRA_CA_CERTS=/run/secrets/ca; fi \
 && npm install --include=dev --no-save --ignore-scripts --no-audit --no-fund --no-update-notifier --cache /tmp/npm \
 && rm -rf /tmp/npm
COPY . .
RUN node --eval "import('./scripts/compile.js').then(({ build }) => build({ checkTypes: false }))" \
 && mkdir /out \
 && cp -r dist examples LICENSE /out \
 && chmod -R a+rX /out

FROM dependencies
COPY --from=build /out /app
RUN ln -s /app/dist/cli/main.js /usr/local/bin/slipway
# Only /tmp is written to, so the root may be read-only.
ENV HOME=/tmp
USER 1000:1000
ENTRYPOINT ["slipway"]
CMD ["--help"]
