import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { makeScripted } from '../support/scripted.js';

/** So many tickets of each class, as JSON Lines. */
export function ticketsOf(counts: Record<string, number>) {
  const rows = Object.entries(counts).flatMap(([label, count]) =>
    Array.from({ length: count }, (_, at) => JSON.stringify({ prompt: `Private ticket ${at} on ${label}`, label })),
  );
  return rows.join('\n');
}

export function writeTickets(folder: string, name: string, counts: Record<string, number>) {
  writeFileSync(join(folder, name), ticketsOf(counts));
  return join(folder, name);
}

/** A checkpoint that gives this answer to everything. */
export function modelSaying(parent: string, answer: string) {
  return makeScripted(parent, { says: [Buffer.from(answer), '<|im_end|>'] });
}
