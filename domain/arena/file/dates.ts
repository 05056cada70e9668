import { MAX_FAULTS_SOUGHT, type LineFault } from '../../parsing/faults.js';
import { quote } from './row.js';
import { DAY, parseTime, type DateOrder } from './time.js';
import { NumberList } from '../number-list.js';

/** The times of a file's rows. Whether 01/02 is in January can be told only from the whole of it. */
export class FileDates {
  span = DAY;
  isZoned = true;
  private readonly dayFirst = new NumberList(Float64Array);
  /** Each row that reads otherwise with the month first, and then that reading. */
  private readonly monthFirst = new NumberList(Float64Array);
  private readonly firstOfKind: Partial<Record<DateOrder | 'either', { line: number; text: string }>> = {};
  private readonly faults: LineFault[] = [];

  /** Takes each row's cell, empty or not. Returns whether it is a date. */
  add(text: string, line: number): boolean {
    const time = text ? parseTime(text) : 'counter';
    if (typeof time !== 'object') {
      const advice = 'Write it as 2026-01-31T14:05:00Z or in seconds since 1970, or rename the column.';
      if (!time && this.faults.length < MAX_FAULTS_SOUGHT)
        this.faults.push({ line, message: `the time ${quote(text)} is no date that Slipway knows. ${advice}` });
      this.dayFirst.push(0);
      return false;
    }
    const { 'day-first': dayFirst, 'month-first': monthFirst } = time.readings;
    if (dayFirst !== monthFirst)
      this.firstOfKind[!monthFirst ? 'day-first' : !dayFirst ? 'month-first' : 'either'] ??= { line, text };
    if (dayFirst && monthFirst && dayFirst !== monthFirst) this.monthFirst.push(this.dayFirst.length, monthFirst);
    this.dayFirst.push(dayFirst ?? monthFirst!);
    this.span = Math.min(this.span, time.span);
    this.isZoned &&= time.isZoned;
    return true;
  }

  /** A row with no date has the time 0. */
  end(given?: DateOrder): { times: Float64Array; faults: LineFault[] } {
    const { 'day-first': dayFirst, 'month-first': monthFirst, either } = this.firstOfKind;
    const order = given ?? (dayFirst ? 'day-first' : monthFirst && 'month-first');
    const against = order === 'day-first' ? monthFirst : dayFirst;
    if (against) {
      const message = `${quote(against.text)} is not ${order}, as the file's dates were taken to be. Write them all as 2026-01-31.`;
      this.faults.push({ line: against.line, message });
    } else if (either && !order) {
      const message = `${quote(either.text)} may have the day or the month first, and no other row tells. Give --dates day-first or --dates month-first.`;
      this.faults.push({ line: either.line, message });
    }
    const times = this.dayFirst.values();
    const others = this.monthFirst.values();
    for (let at = 0; order === 'month-first' && at < others.length; at += 2) times[others[at]!] = others[at + 1]!;
    return { times, faults: this.faults };
  }
}
