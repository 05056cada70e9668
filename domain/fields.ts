import { z } from 'zod';

// People quote numbers and capitalize words in the files they write. These fields take both.

export function numeric<Schema extends z.ZodNumber>(schema: Schema): z.ZodType<number, number> {
  const unquote = (value: unknown): unknown =>
    typeof value === 'string' && /^\s*[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*$/i.test(value) ? Number(value) : value;
  return z.preprocess(unquote, schema) as z.ZodType<number, number>;
}

export function choice<const Word extends string>(words: readonly Word[]): z.ZodType<Word, Word> {
  const lower = (value: unknown): unknown => (typeof value === 'string' ? value.trim().toLowerCase() : value);
  return z.preprocess(lower, z.enum(words)) as z.ZodType<Word, Word>;
}

/** A group of keys. YAML reads a heading whose keys are all commented out as null. */
export function section<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodType<z.output<z.ZodObject<Shape>>, z.input<z.ZodObject<Shape>> | undefined> {
  return z.preprocess((value) => value ?? {}, z.strictObject(shape)).prefault({}) as never;
}

/** One line of text, safe to print on a terminal. */
export function line(maxLength: number): z.ZodString {
  return z
    .string()
    .trim()
    .min(1)
    .max(maxLength)
    .refine((text) => !/\p{Cc}/u.test(text), 'must be one line, with no control characters');
}

const UNIT_SECONDS: Record<string, number> = { ms: 0.001, s: 1, m: 60, min: 60, h: 3600, d: 86_400 };
const DURATION_HELP = 'must be a time above zero, such as 3.5s, 500ms, 10m, 2h or 7d';

/** A time such as `3.5s` or `7d`, as seconds. A bare number is seconds. */
export const duration = z.union([z.number(), z.string()], DURATION_HELP).transform((value, context): number => {
  const [, amount, unit] = /^(\d+\.?\d*|\.\d+) ?([a-z]*)$/.exec(String(value).trim().toLowerCase()) ?? [];
  const seconds = Number(amount) * (UNIT_SECONDS[unit || 's'] ?? NaN);
  if (seconds > 0) return seconds;
  context.addIssue({ code: 'custom', message: `${DURATION_HELP}; got ${JSON.stringify(value)}` });
  return z.NEVER;
});
