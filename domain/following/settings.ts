import { duration, section } from '../parsing/fields.js';

export const followingSettings = section({
  interval: duration
    .prefault('15s')
    .describe('The time between two looks at a source. A checkpoint must stay the same for this long.'),
}).describe('How `slipway follow` watches a source: see [Follow a training run](../how-to/follow-a-training-run.md).');
