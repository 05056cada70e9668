import type { Records } from '../../adapters/records/index.js';
import { keyRequest } from '../../domain/access/keys.js';
import { readExamples } from '../../domain/evaluation/example-file.js';
import { wholly } from '../../domain/inference/targets.js';
import { rolloutSettings } from '../../domain/rollout/settings.js';
import { dayOf } from '../../domain/usage/api.js';
import type { Copy } from './copies.js';

const TEAMS = 20;
const KEYS = 200;
const DAYS = 30;
/** The one with a rollout under way. */
export const ALIAS = 'team-0';

/** Aliases, a rollout, sets of examples, and keys that have each asked a model every day for a month. */
export async function seedTeam(records: Records, copies: Copy[]): Promise<void> {
  const deployed = copies.filter(({ status }) => status === 'deployed').map(({ id }) => id);
  const examples = await readExamples(() => [Buffer.from('{"prompt": "Ping", "label": "Pong"}')], 'examples', {});
  for (const [team, id] of deployed.slice(0, TEAMS).entries()) {
    const name = `team-${team}`;
    await records.aliases.move({ name, action: 'set', targets: wholly(id), actor: 'bench', reason: null });
    await records.exampleSets.add('admin', name, examples);
  }
  const sides = { alias: ALIAS, incumbent: deployed[0]!, candidate: deployed.at(-1)! };
  const rollout = await records.rollouts.create({
    ...sides,
    plan: rolloutSettings.parse({}),
    actor: 'bench',
    purpose: null,
  });
  if (typeof rollout === 'string') throw new Error(`The rollout was refused: ${rollout}`);
  await records.rollouts.advance(rollout, []);

  for (let number = 0; number < KEYS; number++) {
    const { key_id, developer_uid } = await records.keys.create(
      keyRequest.parse({ developer_uid: `developer-${number}` }),
    );
    const asked = { key_id, developer_uid, alias: '', submission_id: deployed[number % deployed.length]! };
    const counts = { requests: 1000, failed: 1, input_tokens: 500_000, output_tokens: 60_000 };
    const usage = Array.from({ length: DAYS }, (_, back) => ({
      ...asked,
      ...counts,
      day: dayOf(Date.now() - back * 86_400_000),
    }));
    await records.usage.add({ usage, used: new Map(), tallies: [] });
  }
}
