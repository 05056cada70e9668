import { ok } from 'node:assert';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { MANIFEST_FILE, MODEL_FILES } from '../../domain/artifact/manifest.js';
import { repeat, type Figure } from '../figures.js';
import { writeLlama, writeLora, SIZES } from '../models.js';
import { CLI, measure, plainEnv, type Cost } from '../processes.js';
import { relativeDistances } from './distance.js';
import { convertWithPython, mergeWithPeft } from './peers.js';

const ROUNDS = 2;
const RANK = 16;
const STAT_BLOCK_BYTES = 512;

/** Merging a LoRA adapter while converting, against merging it first and against no adapter at all. */
export async function* adapter(size: keyof typeof SIZES = '1.1B'): AsyncGenerator<Figure> {
  const scratch = mkdtempSync(join(tmpdir(), 'slipway-bench-'));
  const [ours, plain, resumed, merged, theirs] = ['ours', 'plain', 'resumed', 'merged', 'theirs.gguf'].map((name) =>
    join(scratch, name),
  ) as [string, string, string, string, string];
  const round = async (base: string, lora: string): Promise<Record<'ours' | 'plain' | 'merge' | 'script', Cost>> => {
    for (const path of [ours, plain, merged, theirs]) rmSync(path, { recursive: true, force: true });
    return {
      ours: await withSlipway(lora, ours),
      plain: await withSlipway(base, plain),
      merge: await mergeWithPeft(base, lora, merged),
      script: await convertWithPython(merged, theirs),
    };
  };
  const write = async (shape: typeof size): Promise<[base: string, lora: string]> => {
    const base = await writeLlama(scratch, shape);
    return [base, await writeLora(base, shape, RANK)];
  };

  try {
    // This brings each program's own files into the page cache.
    await round(...(await write('106M')));
    const [base, lora] = await write(size);
    const rounds = await repeat(ROUNDS, () => round(base, lora));
    const each = (figure: (costs: (typeof rounds)[number]) => number): number[] => rounds.map(figure);

    yield {
      name: `slipway convert, rank ${RANK} on ${size} to Q8_0`,
      samples: each(({ ours }) => ours.seconds),
      unit: 's',
    };
    yield { name: '  its peak memory', samples: each(({ ours }) => ours.megabytes), unit: 'MB', atMost: 300 };
    const faster = each(({ ours, merge, script }) => (merge.seconds + script.seconds) / ours.seconds);
    yield { name: "against PEFT's merge and then convert_hf_to_gguf.py", samples: faster, unit: 'times', atLeast: 5 };
    yield { name: "  the merge's time", samples: each(({ merge }) => merge.seconds), unit: 's' };
    yield { name: "  the script's time", samples: each(({ script }) => script.seconds), unit: 's' };
    const peaks = each(({ merge, script }) => Math.max(merge.megabytes, script.megabytes));
    yield { name: '  their peak memory', samples: peaks, unit: 'MB' };
    const slower = each(({ ours, plain }) => ours.seconds / plain.seconds);
    yield { name: 'its time over that of the base alone', samples: slower, unit: 'times', atMost: 2 };
    yield { name: "  the base's time", samples: each(({ plain }) => plain.seconds), unit: 's' };

    // The peer rounds the merged weights to BF16 before it quantizes them, so the two are not equal.
    const distances = await relativeDistances(modelIn(ours), theirs, modelIn(plain));
    ok(distances.length === 7 * SIZES[size].layers, 'The adapter must change every linear layer');
    const name = "worst matrix: distance to the peer's, over that to the base's";
    yield { name, samples: [Math.max(...distances)], unit: 'times', atMost: 0.1 };

    await killHalfway(lora, resumed, statSync(modelIn(ours)).size);
    const { seconds } = await resume(lora, resumed);
    execFileSync('cmp', [modelIn(resumed), modelIn(ours)], { stdio: 'inherit' });
    yield { name: 'killed halfway, a second attempt gives the same bytes in', samples: [seconds], unit: 's' };
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

function modelIn(out: string): string {
  return join(out, MODEL_FILES.gguf);
}

function withSlipway(model: string, out: string, onStart?: Parameters<typeof measure>[2]): Promise<Cost> {
  return measure([process.execPath, CLI, 'convert', model, '--out', out], plainEnv(), onStart);
}

async function killHalfway(model: string, out: string, bytes: number): Promise<void> {
  let watch: NodeJS.Timeout | undefined;
  await withSlipway(model, out, (child) => {
    watch = setInterval(() => void (writtenIn(out) >= bytes / 2 && child.kill('SIGKILL')), 10);
  }).finally(() => clearInterval(watch));
  ok(!existsSync(join(out, MANIFEST_FILE)), 'The conversion was not killed in time');
}

async function resume(model: string, out: string): Promise<Cost> {
  let said = '';
  const cost = await withSlipway(model, out, ({ stdout }) => stdout!.on('data', (text) => (said += text)));
  ok(said.includes('Resuming with'), `The second attempt started from the beginning:\n${said}`);
  return cost;
}

/** The unfinished file has its full length from the start, and takes room only where it has been written. */
function writtenIn(out: string): number {
  const files = existsSync(out) ? readdirSync(out, { recursive: true, encoding: 'utf8' }) : [];
  const model = files.find((file) => file.endsWith(MODEL_FILES.gguf));
  return model ? statSync(join(out, model)).blocks * STAT_BLOCK_BYTES : 0;
}
