import { z } from 'zod';

// People quote numbers and capitalize words in the files they write. These fields take both.

export function numeric<Schema extends z.ZodNumber>(schema: Schema): z.ZodType<number, number> {
  const unquote = (value: unknown): unknown =>
    typeof value === 'string' && /^\s*[+-]?(\d+(?:\.\d*)?|\.\d+)(e[+-]?\d+)?\s*$/i.test(value) ? Number(value) : value;
  return z.preprocess(unquote, schema) as z.ZodType<number, number>;
}

export function choice<const Word extends string>(words: readonly Word[]): z.ZodType<Word, Word> {
  const spelled = (value: unknown): unknown => {
    const typed = typeof value === 'string' ? value.normalize('NFKC').trim().toLowerCase() : value;
    return words.find((word) => word.toLowerCase() === typed) ?? typed;
  };
  return z.preprocess(spelled, z.enum(words)) as z.ZodType<Word, Word>;
}

/** A group of keys. YAML reads a heading whose keys are all commented out as null. */
export function section<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodType<z.output<z.ZodObject<Shape>>, z.input<z.ZodObject<Shape>> | undefined> {
  return z.preprocess((value) => value ?? {}, z.strictObject(shape)).prefault({}) as never;
}

/**
 * A list that may be long. It is read only to one past its most items, and only to its first bad one, since a fault
 * costs a hundred times what an item does.
 */
export function longList<Item extends z.ZodType>(list: z.ZodArray<Item>): z.ZodType<z.output<Item>[], z.input<Item>[]> {
  const most =
    list._zod.def.checks?.find((check) => check instanceof z.core.$ZodCheckMaxLength)?._zod.def.maximum ?? Infinity;
  const toFirstFault = (value: unknown): unknown => {
    if (!Array.isArray(value) || value.length <= 10) return value;
    const last = value.findIndex((item, at) => at >= most || !list.element.safeParse(item).success);
    return last < 0 ? value : value.slice(0, last + 1);
  };
  return z.preprocess(toFirstFault, list) as never;
}

/** One line of text, safe to print on a terminal. */
export function line(maxLength: number): z.ZodString {
  return z
    .string()
    .trim()
    .min(1)
    .max(maxLength, { abort: true })
    .refine((text) => !/\p{Cc}/u.test(text), 'must be one line, with no control characters');
}

/** An amount above zero with an optional unit, such as `3.5s`. */
function quantity(
  units: Record<string, number>,
  help: string,
  [most, inWords]: [number, string],
): z.ZodType<number, number | string> {
  return z.union([z.number(), z.string()], help).transform((value, context): number => {
    const [, amount, unit = ''] = /^(\d+(?:\.\d*)?|\.\d+) ?([a-z]*)$/.exec(String(value).trim().toLowerCase()) ?? [];
    const result = Number(amount) * (units[unit] ?? NaN);
    if (result > 0 && result <= most) return result;
    const fault = result > most ? `must be at most ${inWords}` : help;
    context.addIssue({ code: 'custom', message: `${fault}; got ${JSON.stringify(value).slice(0, 60)}` });
    return z.NEVER;
  });
}

/** As seconds, which a bare number is. */
export const duration = quantity(
  { '': 1, ms: 0.001, s: 1, m: 60, min: 60, h: 3600, d: 86_400 },
  'must be a time above zero, such as 3.5s, 500ms, 10m, 2h or 7d',
  [36_500 * 86_400, '36500d'],
);

/** As bytes. A bare number is refused, since whoever writes `memory: 16` does not mean bytes. */
export const size = quantity(
  { b: 1, kb: 1e3, mb: 1e6, gb: 1e9, tb: 1e12, mib: 2 ** 20, gib: 2 ** 30, tib: 2 ** 40, mi: 2 ** 20, gi: 2 ** 30 },
  'must be a size with its unit, such as 500MB, 16GB or 24GiB',
  [1e15, '1000TB'],
);

const SWITCH_WORDS = new Map(Object.entries({ on: true, yes: true, true: true, off: false, no: false, false: false }));

/** YAML 1.2 reads `on` and `yes` as text. */
export function asSwitch(value: unknown): unknown {
  return typeof value === 'string' ? (SWITCH_WORDS.get(value.trim().toLowerCase()) ?? value) : value;
}

export const onOrOff = z.preprocess(asSwitch, z.boolean()) as z.ZodType<boolean, boolean>;

/** Text that YAML may have read as a number or a switch. */
export function scalar(maxLength: number): z.ZodType<string, string | number | boolean> {
  return z.union([z.string().max(maxLength), z.number(), z.boolean()], 'must be text').transform(String);
}
