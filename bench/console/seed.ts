import { setImmediate as yieldToOthers } from 'node:timers/promises';
import type { Records } from '../../adapters/records/index.js';
import { packOutcomes, type BattleOutcome, type PackedOutcomes } from '../../domain/arena/outcomes.js';
import type { NewEvent } from '../../domain/submission/events.js';
import { copyOriginal, scatter, type Copy } from './copies.js';
import { seedTeam } from './team.js';

const LOG_LINES = 100_000;
/** In one line of the log, near its start. */
export const RARE_TEXT = 'checksum mismatch';
const FIGHTERS = 1000;
export const BATTLES = 100_000;
const AT_ONCE = 1000;

export interface Seeded {
  /** The submission with the long log. */
  id: string;
  /** Those that have fought. */
  rated: string[];
  pending: string[];
}

/** Fills a database that holds one real submission. */
export async function seed(records: Records, file: string, id: string): Promise<Seeded> {
  const copies = await copyOriginal(records, file, id);
  const served = copies.filter(({ status }) => ['deployed', 'inactive', 'torndown'].includes(status));
  const rated = [id, ...served.slice(1 - FIGHTERS).map((copy) => copy.id)];
  await writeLog(records, id);
  await records.outcomes.import(battles(rated), { judge: 'people', importer: 'bench', count: BATTLES, checkedAt: 0 });
  await claimSlots(records, copies);
  await seedTeam(records, copies);
  return { id, rated, pending: copies.filter(({ status }) => status === 'pending').map((copy) => copy.id) };
}

export function logLine(key: string, message: string): NewEvent {
  return { key, type: 'log', level: 'info', source: 'engine', message };
}

async function writeLog(records: Records, id: string): Promise<void> {
  const textOf = (line: number): string =>
    line === 10
      ? `warning: ${RARE_TEXT} in the prompt cache`
      : `slot update_slots: id ${line % 4} | task ${line} | prompt processing progress, n_past = ${line % 2048}, n_tokens = 256`;
  for (let first = 0; first < LOG_LINES; first += AT_ONCE) {
    const lines = Array.from({ length: AT_ONCE }, (_, at) => logLine(`line:${first + at}`, textOf(first + at)));
    await records.events.append(id, lines);
    await yieldToOthers();
  }
}

async function* battles(names: string[]): AsyncGenerator<PackedOutcomes> {
  const battle = (index: number): BattleOutcome => {
    const a = index % names.length;
    const b = (a + 1 + Math.floor(scatter(index) * (names.length - 1))) % names.length;
    const aWins = scatter(BATTLES + index) < 1 / (1 + Math.exp(2 * (scatter(-b) - scatter(-a))));
    return { model_a: names[a]!, model_b: names[b]!, outcome: aWins ? 'model_a' : 'model_b' };
  };
  for (let first = 0; first < BATTLES; first += AT_ONCE)
    yield await Promise.resolve(packOutcomes(Array.from({ length: AT_ONCE }, (_, at) => battle(first + at))));
}

export async function castVote({ battles }: Records, model_a: string, model_b: string): Promise<void> {
  const battle_id = crypto.randomUUID();
  await battles.open({ battle_id, model_a, model_b, asker: 'bench' });
  await battles.vote({ battle_id, winner: 'model_a' });
}

/** Each deployed model has a slot, and each pending one waits for one. */
async function claimSlots({ claims }: Records, copies: Copy[]): Promise<void> {
  const open = copies.filter(({ status }) => status === 'deployed' || status === 'pending');
  const deployed = open.filter(({ status }) => status === 'deployed').length;
  const request = {
    stage: 'deploy',
    purpose: 'deployment',
    needs: { engines: 1, memory: 2e9 },
    processor: null,
  } as const;
  for (const { id, developer_uid } of open) {
    const hold = { kind: 'slot', name: id, holder: id, lease: '' } as const;
    await claims.request(hold, { ...request, submission_id: id, developer_uid });
  }
  await claims.decide((_kind, all) =>
    all.map((claim, at) => [
      claim,
      at < deployed ? { outcome: 'granted' } : { outcome: 'waiting', place: at - deployed + 1, waits_for: 'an engine' },
    ]),
  );
}
