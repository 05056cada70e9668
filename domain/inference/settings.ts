import { z } from 'zod';
import { duration, numeric, onOrOff, section } from '../parsing/fields.js';

export const gatewaySettings = section({
  max_queue: numeric(z.int().min(0).max(1_000_000))
    .default(64)
    .describe(
      'How many requests may wait for one model on one server, beyond its slots. The next gets status 429 with ' +
        '`Retry-After`.',
    ),
  request_timeout: duration
    .prefault('10m')
    .describe('How long a request may take, with its wait in the queue. It then gets status 504.'),
  drain_timeout: duration
    .prefault('30s')
    .describe(
      'How long a deactivation or teardown waits for the requests in flight. New requests get status 409 ' +
        'meanwhile.',
    ),
}).describe('The gateway is the part of the server that passes requests to models: see [Inference](inference.md).');

export const giveWaySettings = section({
  enabled: onOrOff
    .default(true)
    .describe("Whether they pause. If not, they run beside users' requests, which then show in the profile's figures."),
  quiet: duration.prefault('20s').describe('How long after the last request they go on.'),
  limit: duration.prefault('30m').describe('The longest that a scoring, or one level of a profile, waits in all.'),
}).describe("Profiles and scorings pause while users' requests are being answered: see [Inference](inference.md).");
