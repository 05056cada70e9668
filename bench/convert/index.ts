import { deepStrictEqual } from 'node:assert';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { tensorsOf } from '../../test/support/gguf-tensors.js';
import { median, repeat, type Figure } from '../figures.js';
import { writeLlama } from '../models.js';
import { CLI, measure, plainEnv, type Cost } from '../processes.js';
import { kernel } from './kernel.js';
import { convertWithOllama, convertWithPython } from './peers.js';
import { streaming } from './streaming.js';

const ROUNDS = 2;

/** The converter against its peers, and its memory, overlap and resumption. */
export async function* convert(): AsyncGenerator<Figure> {
  const scratch = mkdtempSync(join(tmpdir(), 'slipway-bench-'));
  try {
    yield* kernel();
    const large = await writeLlama(scratch, '1.1B');
    yield* sideBySide(large, await writeLlama(scratch, '106M'), scratch);
    yield* streaming(large, scratch);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

async function* sideBySide(large: string, small: string, scratch: string): AsyncGenerator<Figure> {
  const out = join(scratch, 'ours');
  const theirs = join(scratch, 'theirs.gguf');
  const withSlipway = (folder: string): Promise<Cost> => {
    rmSync(out, { recursive: true, force: true });
    return measure([process.execPath, CLI, 'convert', folder, '--out', out], plainEnv());
  };
  const withPython = (folder: string): Promise<Cost> => {
    rmSync(theirs, { force: true });
    return convertWithPython(folder, theirs);
  };

  // The small model also brings each program's own files into the page cache.
  const onSmall = await repeat(ROUNDS, () => withSlipway(small));
  await withPython(small);
  const rounds = await repeat(ROUNDS, async () => ({
    ours: await withSlipway(large),
    python: await withPython(large),
    ollama: await convertWithOllama(large, scratch),
  }));
  deepStrictEqual(await tensorsOf(join(out, 'model.gguf')), await tensorsOf(theirs));

  yield { name: 'slipway convert, 1.1B to Q8_0', samples: rounds.map(({ ours }) => ours.seconds), unit: 's' };
  const peers = [
    ['python', 'convert_hf_to_gguf.py, with the same tensors', 2.5],
    ['ollama', 'ollama create', 4],
  ] as const;
  for (const [peer, name, atLeast] of peers) {
    const samples = rounds.map((round) => round[peer].seconds / round.ours.seconds);
    yield { name: `against ${name}`, samples, unit: 'times', atLeast };
    yield { name: '  its time', samples: rounds.map((round) => round[peer].seconds), unit: 's' };
    yield { name: '  its peak memory', samples: rounds.map((round) => round[peer].megabytes), unit: 'MB' };
  }

  const atLarge = rounds.map(({ ours }) => ours.megabytes);
  const atSmall = onSmall.map(({ megabytes }) => megabytes);
  yield { name: 'peak memory at 1.1B', samples: atLarge, unit: 'MB', atMost: 300 };
  yield { name: 'peak memory at 106M', samples: atSmall, unit: 'MB', atMost: 300 };
  // Runs on one model differ by a part's buffer or two.
  yield {
    name: '  growth at ten times the weights',
    samples: [median(atLarge) / median(atSmall)],
    unit: 'times',
    atMost: 1.1,
  };
}
