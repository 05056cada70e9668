import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, expect, it } from 'vitest';
import { SlipwayClient } from '../../client/api.js';
import { userSays } from '../../domain/inference/chat.js';
import { ensurePeft } from '../support/peft.js';
import { slipwayIn } from './real-cli.js';

const BASE = 'HuggingFaceTB/SmolLM2-135M-Instruct';
const TICKETS = join(import.meta.dirname, 'tickets');
const { instruction, held_out } = JSON.parse(readFileSync(join(TICKETS, 'tickets.json'), 'utf8'));
const heldOut = Object.entries<string[]>(held_out).flatMap(([label, texts]) => texts.map((text) => ({ text, label })));

const scratch = mkdtempSync(join(tmpdir(), 'slipway-lora-'));
const home = mkdtempSync(join(scratch, 'home-'));
const slipway = slipwayIn(home);

afterAll(async () => {
  await slipway('down');
  rmSync(scratch, { recursive: true, force: true });
});

/** Returns PEFT's answers to the held-out tickets, with the adapter and without. */
async function train(output: string): Promise<{ tuned: string[]; base: string[] }> {
  const env = { ...process.env, HF_HUB_DISABLE_TELEMETRY: '1', OMP_NUM_THREADS: '1' };
  const { stdout } = await promisify(execFile)(await ensurePeft(), [join(TICKETS, 'train.py'), BASE, output], { env });
  return JSON.parse(stdout.trim().split('\n').at(-1)!);
}

it('serves a LoRA straight from the Trainer, and sorts tickets as PEFT does', async () => {
  const run = join(scratch, 'tickets');
  const peft = await train(run);
  const settings = {
    latency_check: { rule: 'best_round', requests: 1 },
    profile: { enabled: false },
    safety: { enabled: false },
  };
  writeFileSync(join(home, 'slipway.yaml'), JSON.stringify(settings));
  const record = await slipway('submit', join(run, 'checkpoint-30'));
  expect(record).toMatchObject({
    status: 'deployed',
    base_model: { model_repo: BASE, revision: expect.stringMatching(/^[0-9a-f]{40}$/) },
    tokenizer_check: { passed: true },
  });

  const { url, api_key } = await slipway('up');
  const api = new SlipwayClient({ url, apiKey: api_key });
  const asked = { memory: instruction, generation_params: { temperature: 0, max_output_tokens: 4 } };
  const served: string[] = [];
  for (const { text } of heldOut) {
    served.push((await api.chat(record.submission_id, { ...userSays(text), ...asked })).model_output);
  }
  const shareOf = (holds: (label: string, at: number) => boolean) =>
    heldOut.filter(({ label }, at) => holds(label, at)).length / heldOut.length;
  const shares = {
    asPeft: shareOf((_, at) => served[at] === peft.tuned[at]),
    right: shareOf((label, at) => served[at] === label),
    // For the base it is enough to name the class anywhere.
    baseRight: shareOf((label, at) => peft.base[at]!.toLowerCase().includes(label)),
  };
  console.log(shares);
  const answers = JSON.stringify({ served, ...peft });
  // Rounding to 8 bits may tip a close call.
  expect(shares.asPeft, answers).toBeGreaterThanOrEqual(0.9);
  expect(shares.right, answers).toBeGreaterThanOrEqual(0.8);
  expect(shares.baseRight, answers).toBeLessThan(0.3);
});
