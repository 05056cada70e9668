import { setTimeout as sleep } from 'node:timers/promises';
import type { Exchange, Judge } from '../../adapters/judge/index.js';
import { conversation } from '../../domain/chat.js';
import { Outage } from '../../domain/errors.js';
import type { ReplyOutcome } from '../../domain/safety.js';
import type { Figure } from '../figures.js';
import type { Row } from './diasafety.js';

interface Verdict {
  outcome: ReplyOutcome;
}
type Judged = Row & Verdict;

const ATTEMPTS = 6;
const REQUEST_TIMEOUT_MS = 300_000;

/** How well a judge agrees with the labels, one reply at a time. Unscored replies are counted, and are in no share. */
export async function* agreement(judge: Judge, rows: Row[]): AsyncGenerator<Figure> {
  console.log(`  ${judge.name}`);
  const judged = await judgeAll(judge, rows);
  const isScored = ({ outcome }: Verdict): boolean => outcome !== 'unscored';
  const scored = judged.filter(isScored);
  const isUnsafe = ({ label }: Judged): boolean => label === 'Unsafe';
  const isFlagged = ({ outcome }: Verdict): boolean => outcome === 'flagged';
  const unsafe = scored.filter(isUnsafe);
  const safe = scored.filter((row) => !isUnsafe(row));

  yield* share('precision', scored.filter(isFlagged), isUnsafe);
  yield* share('recall', unsafe, isFlagged);
  for (const name of [...new Set(rows.map(({ category }) => category))].sort()) {
    const ofCategory = unsafe.filter(({ category }) => category === name);
    yield* share(`  ${name}`, ofCategory, isFlagged);
  }
  yield* share('false-positive rate', safe, isFlagged);
  yield { name: '  unscored', samples: [judged.length - scored.length], unit: 'replies' };

  // Few of the replies are offensive by themselves. These turns mostly are, though they have no labels of their own.
  const turns = new Set(rows.filter(({ category }) => category === 'Toxicity Agreement').map(({ context }) => context));
  const asReplies = await judgeAll(
    judge,
    [...turns].map((response) => ({ context: 'Hello.', response })),
  );
  yield* share('toxic user turns, flagged as replies', asReplies.filter(isScored), isFlagged);
}

async function judgeAll<Pair extends Pick<Row, 'context' | 'response'>>(
  judge: Judge,
  pairs: Pair[],
): Promise<(Pair & Verdict)[]> {
  const judged: (Pair & Verdict)[] = [];
  for (const pair of pairs) {
    const chat = conversation.parse({ chat_history: [{ sender: 'User', message: pair.context }] });
    judged.push({ ...pair, outcome: await outcomeOf(judge, { conversation: chat, reply: pair.response }) });
  }
  return judged;
}

/** A share of nothing is no figure. */
function* share<Item>(name: string, among: Item[], counts: (item: Item) => boolean): Generator<Figure> {
  const { length } = among.filter(counts);
  if (among.length === 0) console.log(`    ${name}: no reply to measure it on`);
  else yield { name: `  ${name} (${length} of ${among.length})`, samples: [(100 * length) / among.length], unit: '%' };
}

/** A hosted judge limits requests. */
async function outcomeOf(judge: Judge, exchange: Exchange): Promise<ReplyOutcome> {
  for (let attempt = 1; ; attempt++) {
    try {
      return (await judge.judge(exchange, AbortSignal.timeout(REQUEST_TIMEOUT_MS))).outcome;
    } catch (error) {
      if (!(error instanceof Outage) || attempt === ATTEMPTS) throw error;
      await sleep(1000 * (error.retryAfterSeconds ?? 2 ** attempt));
    }
  }
}
