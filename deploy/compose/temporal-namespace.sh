#!/bin/sh
# Makes the namespace, unless it exists. Temporal opens its port some seconds before it answers.
set -eu

for _ in $(seq 60); do
  temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" > /dev/null 2>&1 && exit 0
  temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention 2160h || sleep 2
done
echo "Could not make the namespace $TEMPORAL_NAMESPACE. See: docker compose logs temporal" >&2
exit 1
