#!/bin/sh
# Makes Temporal's two databases, or brings them up to this image's version. Safe to repeat.
set -eu

prepare() {
  for step in create 'setup-schema -v 0.0' "update-schema -d /etc/temporal/schema/postgresql/v12/$2/versioned"; do
    temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u slipway --db "$1" $step
  done
}

prepare temporal temporal
prepare temporal_visibility visibility
