# Kubernetes' own parts use the admin's token here, so every service account is Slipway's.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - { level: Metadata, userGroups: ['system:serviceaccounts'] }
