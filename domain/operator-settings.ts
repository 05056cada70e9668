/** Keys of `slipway.yaml` for metrics and webhooks. */
export const operatorSettings = {};
