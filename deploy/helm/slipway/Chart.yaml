apiVersion: v2
name: slipway
description: Takes a language-model checkpoint to a checked endpoint and back to nothing, durably, on Temporal
type: application
version: 0.1.0
appVersion: 0.1.0
