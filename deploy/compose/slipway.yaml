# The settings of Compose's worker and server: see docs/reference/settings.md.
# After a change: docker compose restart worker server
runtime: local
store: s3://slipway/artifacts
server: { allowed_hosts: [server] }
