# Temporal's dynamic configuration.
frontend.enableServerVersionCheck:
  - value: false
# The default adds tens of milliseconds to every activity.
history.transferProcessorMaxPollRPS:
  - value: 1000
