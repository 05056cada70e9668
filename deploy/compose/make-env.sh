#!/bin/sh
# Writes random secrets for docker-compose.yml to the .env beside it, or to the file given.
set -eu

file=${1:-$(dirname "$0")/../../.env}
if [ -e "$file" ]; then
  echo "$file exists, and PostgreSQL may have its password already. To start afresh: docker compose down --volumes, then delete it." >&2
  exit 1
fi

umask 077
for name in SLIPWAY_ADMIN_KEY POSTGRES_PASSWORD S3_SECRET_KEY; do
  echo "$name=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
done > "$file"
echo "Wrote $file"
