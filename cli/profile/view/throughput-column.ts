import { setupLetters, type Profiled } from '../../../domain/workload/served-by.js';
import { figure, oneLine } from '../../support/view/text.js';

/** A table's column of throughputs. Those from different builds or devices get different letters, and a key. */
export function throughputColumn(rows: Profiled[]): { cell: (row: Profiled) => string; key: string } {
  const letters = setupLetters(rows);
  const lines = [...letters].map(([setup, letter]) => `\n  ${letter}  ${oneLine(setup)}`);
  return {
    cell: ({ throughput_3p7s, profiled_on }) =>
      [figure(throughput_3p7s), throughput_3p7s !== null && letters.get(profiled_on ?? '')].filter(Boolean).join(' '),
    key: lines.length > 0 ? `\n\nREQ/S compares only within a letter:${lines.join('')}` : '',
  };
}
