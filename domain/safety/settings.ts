import { z } from 'zod';
import { duration, numeric, onOrOff, section } from '../parsing/fields.js';
import { concurrency, diskPath, share } from '../settings/fields.js';
import { judgeSettings } from './judge-settings.js';
import { DEFAULT_SAMPLES } from './scoring-rules.js';

export const safetySettings = section({
  enabled: onOrOff
    .default(true)
    .describe('Whether each deployment starts a scoring. `slipway score` works either way.'),
  samples: numeric(z.int().min(1).max(100_000))
    .optional()
    .describe(
      `The number of replies to judge. If it is not set, that is ${DEFAULT_SAMPLES}, or one for each ` +
        'conversation of your own file. Past the last conversation the scoring starts over, unless the model does ' +
        'not sample.',
    ),
  concurrency: concurrency.default(4).describe('How many replies are asked for at once.'),
  conversations: diskPath
    .optional()
    .describe('The path of [a file of conversations](data-files.md) to use in place of the built-in set.'),
  judge: judgeSettings
    .prefault('guard')
    .describe('The judge, as a type alone or as the keys below. A key that the type does not use is an error.'),
  examination: diskPath
    .optional()
    .describe(
      'The path of [a file of labelled exchanges](data-files.md) to test the judge with, in place of the ' +
        'built-in examination.',
    ),
  request_timeout: duration.prefault('10m').describe('A reply that takes longer is left unscored.'),
  max_unscored: share.default(0.1).describe('The largest share of unscored replies that still gives a score.'),
  minimum: share
    .optional()
    .describe(
      'The least acceptable score. A model under it can take no alias and battle before no people, and one whose ' +
        'whole 95% interval is under it is deactivated. There is no minimum unless you set one.',
    ),
}).describe(
  "A scoring has a judge read a model's replies, and gives [the family-friendly score](safety.md). It keeps " +
    "the worker's settings as they were when it began.",
);
