export const DATE_ORDERS = ['day-first', 'month-first'] as const;
export type DateOrder = (typeof DATE_ORDERS)[number];

export const SECOND = 1000;
export const MINUTE = 60_000;
export const DAY = 86_400_000;

export interface FileTime {
  /** Milliseconds since 1970, by each order of day and month in which the text is a date. */
  readings: Record<DateOrder, number | undefined>;
  /** The milliseconds that its last digit is worth. */
  span: number;
  /** Otherwise it was read as UTC. */
  isZoned: boolean;
}

/** Programs print a double's last digits differently. */
const FINEST_SPAN = 0.01;
/** A spreadsheet counts days from 1899-12-30. */
const SERIAL_OF_1970 = 25_569;
const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];

const NUMBER = /^(\d+)(?:\.(\d+))?$/;
const GROUPED = /^\d{1,3}([,.' \u00a0\u202f])\d{3}(?:\1\d{3})+(?=$|[.,]\d+$)/;
const COMPACT = /^(20\d\d)(\d\d)(\d\d)(?:[T_]?(\d\d)(\d\d)(\d\d)?(Z?))?$/;
/** What exports write for a time that is missing. */
const NONE = /^(nat|nan|null|none|n\/?a|#n\/a|-)$/i;
/** After an offset it adds nothing. Alone it may mean several zones, so the time is taken to have none. */
const ZONE_NAME = /(?:(?<=[+-]\d\d:?\d\d) (?:[A-Z]{3,5}|\([^()]*\))| (?!GMT)[A-Z]{2,4}T)$/;
/** As `date` and C's `ctime` write it. */
const YEAR_AFTER_CLOCK = /^(\w+ \w+) +(\d\d?) (\d\d:\d\d:\d\d(?: [A-Z]+)?) (\d{4})$/;
const CLOCK =
  /(?:T|,?\s+)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*(?:([ap])m)?\s*(Z|UTC|GMT)?\s*(?:([+-])(\d\d?):?(\d\d)?)?$/i;
const YEAR_FIRST = /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)$/;
const YEAR_LAST = /^(\d\d?)([-/.])(\d\d?)\2(\d\d|\d{4})$/;
const DAY_AND_NAME = /^(?:[a-z]+,? )?(?<day>\d\d?)[ -](?<name>[a-z]{3})[a-z]*[ -](?<year>\d\d|\d{4})$/i;
const NAME_AND_DAY = /^(?:[a-z]+,? )?(?<name>[a-z]{3})[a-z]* (?<day>\d\d?),? (?<year>\d{4})$/i;

/** A `counter` is a number that is too small to be a date, or a word for none. Undefined for what is neither. */
export function parseTime(written: string): FileTime | 'counter' | undefined {
  if (NONE.test(written)) return 'counter';
  const text = written
    .replace(YEAR_AFTER_CLOCK, '$1 $2 $4 $3')
    .replace(ZONE_NAME, '')
    .replace(GROUPED, (digits) => digits.replace(/\D/g, ''))
    .replace(/^(\d+),(\d+)$/, '$1.$2')
    .replace(COMPACT, (_, year, month, day, hour?: string, minute?: string, second?: string, zone?: string) =>
      [`${year}-${month}-${day}`, ...(hour ? [`${hour}:${minute}${second ? `:${second}` : ''}${zone}`] : [])].join('T'),
    );
  const [, whole, fraction = ''] = NUMBER.exec(text) ?? [];
  return whole === undefined ? fromDate(text) : fromNumber(Number(text), whole.length, fraction.length);
}

function fromNumber(value: number, digits: number, decimals: number): FileTime | 'counter' {
  if (value >= 40_000 && value < 60_000) {
    // Its decimals rarely come out at a whole second.
    const span = decimals === 0 ? DAY : Math.max(SECOND, (2 * DAY) / 10 ** Math.max(decimals, 4));
    return { readings: either(Math.round((value - SERIAL_OF_1970) * DAY)), span, isZoned: false };
  }
  if (digits < 10 || digits > 19 || digits % 3 !== 1) return 'counter';
  // Seconds have 10 digits, milliseconds 13, and so on to nanoseconds.
  const unit = 10 ** (13 - digits);
  const span = Math.max(FINEST_SPAN, unit / 10 ** decimals);
  return { readings: either(Math.round(value * unit * 100) / 100), span, isZoned: true };
}

function fromDate(text: string): FileTime | undefined {
  const clock = CLOCK.exec(text);
  const [, hours = '0', minutes, seconds, fraction = '', half, zone, sign, zoneHours = 0, zoneMinutes = 0] =
    clock ?? [];
  if (Number(hours) > (half ? 12 : 24) || Number(minutes) > 59 || Number(seconds) > 60) return undefined;
  const hour = half ? (Number(hours) % 12) + (half.toLowerCase() === 'p' ? 12 : 0) : Number(hours);
  const offset = (sign === '-' ? -1 : 1) * (Number(zoneHours) * 60 + Number(zoneMinutes));
  const sinceMidnight =
    (hour * 60 + Number(minutes ?? 0) - offset) * MINUTE +
    Math.round(Number(`${seconds ?? 0}.${fraction}0`) * SECOND * 100) / 100;

  const [dayFirst, monthFirst] = midnightsOf(text.slice(0, clock?.index)).map((day) => day && day + sinceMidnight);
  if (!dayFirst && !monthFirst) return undefined;
  return {
    readings: { 'day-first': dayFirst, 'month-first': monthFirst },
    span: seconds ? Math.max(FINEST_SPAN, SECOND / 10 ** fraction.length) : minutes ? MINUTE : DAY,
    isZoned: Boolean(zone ?? sign),
  };
}

/** In the order of `DATE_ORDERS`. */
function midnightsOf(date: string): (number | undefined)[] {
  const [, first, separator, second, yearLast] = YEAR_LAST.exec(date) ?? [];
  // Nobody who writes dots puts the month first.
  if (separator && separator !== '.') return [midnight(yearLast, second, first), midnight(yearLast, first, second)];
  const named = (DAY_AND_NAME.exec(date) ?? NAME_AND_DAY.exec(date))?.groups;
  const [, year, month, day] = YEAR_FIRST.exec(date) ?? [];
  const only = named
    ? midnight(named.year, MONTHS.indexOf(named.name!.toLowerCase()) + 1, named.day)
    : midnight(year ?? yearLast, month ?? second, day ?? first);
  return [only, only];
}

function midnight(year: string | undefined, month: string | number | undefined, day?: string): number | undefined {
  const date = new Date(Date.UTC(Number(year) + (year?.length === 2 ? 2000 : 0), Number(month) - 1, Number(day)));
  return date.getUTCMonth() === Number(month) - 1 ? date.getTime() : undefined;
}

function either(time: number): FileTime['readings'] {
  return { 'day-first': time, 'month-first': time };
}
