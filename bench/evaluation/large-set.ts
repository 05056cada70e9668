import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { SlipwayClient } from '../../client/api.js';
import type { Figure } from '../figures.js';
import { withSlipway, type Deployment } from '../gateway/slipway.js';
import { peakMegabytes } from '../processes.js';
import { evaluate } from './evaluate.js';

const EXAMPLES = 100_000;

/** Against an engine that answers at once. */
export async function largeSet(): Promise<Figure[]> {
  const scratch = mkdtempSync(join(tmpdir(), 'slipway-bench-'));
  return withSlipway(scratch, measure).finally(() => rmSync(scratch, { recursive: true, force: true }));
}

async function measure({ gateway: { model }, stack }: Deployment): Promise<Figure[]> {
  const api = new SlipwayClient({ url: stack.url, apiKey: stack.api_key });
  const peak = (): number => peakMegabytes(stack.pids.server) + peakMegabytes(stack.pids.worker);
  const before = peak();
  const rowAt = (at: number): string =>
    JSON.stringify({
      prompt: `Ticket ${at}: my parcel has not come yet, and the tracking page shows nothing.`,
      label: 'shipping',
    });
  await api.addExamples('large', Array.from({ length: EXAMPLES }, (_, at) => rowAt(at)).join('\n'));
  const { row, seconds, comparison_id } = await evaluate(api, { on: 'large', models: [model] });
  if (row.examples !== EXAMPLES) throw new Error(`Only ${row.examples} examples were scored`);

  const connection = await Connection.connect({ address: stack.temporal_address });
  const { workflow } = new Client({ connection });
  const described = await Promise.all(
    [comparison_id, `${model}-evaluation`].map((id) => workflow.getHandle(id).describe()),
  );
  await connection.close();
  return [
    { name: '100,000 examples: answered, scored and saved', samples: [EXAMPLES / seconds], unit: 'a second' },
    {
      name: "100,000 examples: the server's and worker's peaks rise by",
      samples: [peak() - before],
      unit: 'MB',
      atMost: 300,
    },
    {
      name: '100,000 examples: the longest history',
      samples: [Math.max(...described.map(({ historyLength }) => historyLength))],
      unit: 'events',
      atMost: 100,
    },
  ];
}
