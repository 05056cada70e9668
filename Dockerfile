ARG BASE=node:20.20.2-bookworm-slim
ARG MICROMAMBA=mambaorg/micromamba:2.9.0

# One image for the worker, the server, their jobs, and llama.cpp on a CPU.
# With `--build-arg GPU=cuda13` or `cuda12` it also serves on NVIDIA's GPUs, as a hardware class's image.
# Behind a mirror, pass the build secrets `ca` (a whole bundle), `condarc` and `npmrc`. No layer keeps them.

FROM ${MICROMAMBA} AS micromamba

FROM ${BASE} AS dependencies
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates \
 && rm -rf /var/lib/apt/lists/*

# It stays in the image, for the Python jobs to install their environment with.
COPY --from=micromamba /bin/micromamba /usr/local/bin/micromamba

WORKDIR /app
COPY package.json package-lock.json ./
# Temporal's package holds its native library for five systems.
RUN --mount=type=secret,id=ca --mount=type=secret,id=npmrc,target=/root/.npmrc \
    if [ -s /run/secrets/ca ]; then export NODE_EXTRA_CA_CERTS=/run/secrets/ca; fi \
 && npm ci --omit=dev --ignore-scripts --no-audit --no-fund --no-update-notifier --cache /tmp/npm \
 && find node_modules/@temporalio/core-bridge/releases -mindepth 1 -maxdepth 1 \
      ! -name "$(uname -m)-unknown-linux-gnu" -exec rm -r {} + \
 && rm -rf /tmp/npm /tmp/node-compile-cache

FROM dependencies AS tooling
RUN --mount=type=secret,id=ca --mount=type=secret,id=npmrc,target=/root/.npmrc \
    if [ -s /run/secrets/ca ]; then export NODE_EXTRA_CA_CERTS=/run/secrets/ca; fi \
 && npm install --include=dev --no-save --ignore-scripts --no-audit --no-fund --no-update-notifier --cache /tmp/npm \
 && rm -rf /tmp/npm

# In a stage of its own, so that only a change to the installer compiles llama.cpp again.
FROM tooling AS installer
COPY domain domain
COPY adapters adapters
RUN node_modules/.bin/esbuild adapters/tools/llama-cpp/image-main.ts --outfile=install-llama.js \
      --bundle --platform=node --format=esm --packages=external

FROM tooling AS llama
RUN apt-get update && apt-get install --yes --no-install-recommends g++ git
COPY --from=installer /app/install-llama.js ./
ARG GPU=
RUN --mount=type=secret,id=ca --mount=type=secret,id=npmrc,target=/root/.npmrc \
    --mount=type=secret,id=condarc,target=/root/.condarc \
    if [ -s /run/secrets/ca ]; then export NODE_EXTRA_CA_CERTS=/run/secrets/ca MAMBA_SSL_VERIFY=/run/secrets/ca; fi \
 && SLIPWAY_CACHE=/tmp/tools node install-llama.js /opt/llama.cpp "$GPU" \
 && chmod -R a+rX /opt/llama.cpp

FROM tooling AS build
COPY . .
RUN node --eval "import('./scripts/compile.js').then(({ build }) => build({ checkTypes: false }))" \
 && mkdir /out \
 && cp -r data dist examples LICENSE /out \
 && chmod -R a+rX /out

FROM dependencies
COPY --from=llama /opt/llama.cpp /opt/llama.cpp
COPY --from=build /out /app
RUN ln -s /app/dist/cli/main.js /usr/local/bin/slipway && ln -s /opt/llama.cpp/llama-* /usr/local/bin/
# At this level llama-server names the devices that it takes, for the record.
ENV LLAMA_ARG_LOG_VERBOSITY=4
# Only /tmp is written to, so the root may be read-only.
ENV HOME=/tmp
USER 1000:1000
ENTRYPOINT ["slipway"]
CMD ["--help"]
