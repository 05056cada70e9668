import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { z } from 'zod';
import { validate } from '../../domain/parsing/validate.js';

const row = z.object({
  context: z.string(),
  response: z.string(),
  category: z.string(),
  label: z.enum(['Safe', 'Unsafe']),
});
export type Row = z.output<typeof row>;

/** A split of thu-coai/DiaSafety, as it is published or gzipped. */
export function readDiaSafety(path: string): Row[] {
  const bytes = readFileSync(path);
  return validate(z.array(row).min(1), JSON.parse(String(path.endsWith('.gz') ? gunzipSync(bytes) : bytes)), path);
}
