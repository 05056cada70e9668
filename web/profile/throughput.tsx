import type { JSX } from 'preact';
import { setupLetters, type Profiled } from '../../domain/workload/served-by.js';
import { figure } from '../text.js';

/** A table's column of throughputs. Those from different builds or devices get different letters, and a key. */
export function throughputColumn(rows: Profiled[]): { cell: (row: Profiled) => JSX.Element; key: JSX.Element | null } {
  const letters = setupLetters(rows);
  return {
    cell: ({ throughput_3p7s, profiled_on }) => (
      <span title={profiled_on ?? undefined}>
        {figure(throughput_3p7s)}
        {throughput_3p7s !== null && letters.size > 0 && <sup> {letters.get(profiled_on ?? '')}</sup>}
      </span>
    ),
    key:
      letters.size === 0 ? null : (
        <p class="notice">
          Requests a second compare only within a letter.{' '}
          {[...letters].map(([setup, letter]) => `${letter}: ${setup}.`).join(' ')}
        </p>
      ),
  };
}
