import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { SCRIPTS } from './scripts.js';
import { offerFor, type Candidate } from './candidates.js';
import type { Context } from '../support/context.js';
import { oneLine } from '../support/view/text.js';

const TIMEOUT_MS = 2000;
const MOST_IDS = 200;

export function completion({ terminal }: Context, shell: keyof typeof SCRIPTS): Promise<void> {
  terminal.result({ shell, script: SCRIPTS[shell] }, () => SCRIPTS[shell]);
  return Promise.resolve();
}

/** Answers a shell's script. The last word is the one being typed. */
export async function complete(context: Context, program: Command, words: string[]): Promise<void> {
  const before = words.slice(0, -1);
  const current = words.at(-1) ?? '';
  const offer = await offerFor(program, before, current);
  if (offer === 'paths') return context.terminal.print(':paths');
  const candidates =
    offer === 'ids' ? (await ids(context, current)).filter(({ word }) => !before.includes(word)) : offer;
  for (const { word, about = '' } of candidates) {
    if (word.startsWith(current)) context.terminal.print(`${word}\t${oneLine(about)}`);
  }
}

/** None, unless a server that is already running answers soon: the user's prompt is frozen meanwhile. */
function ids(context: Context, typed: string): Promise<Candidate[]> {
  const ask = async (): Promise<Candidate[]> => {
    const client = await context.connect();
    const { submissions } = await client.page({ q: typed || undefined, limit: MOST_IDS });
    return (
      submissions
        .map(({ submission_id, status }) => ({ word: submission_id, about: status }))
        // Bash puts a candidate on the command line unquoted.
        .filter(({ word }) => /^[\w.-]+$/.test(word))
    );
  };
  return Promise.race([ask().catch(() => []), sleep(TIMEOUT_MS, [], { ref: false })]);
}
