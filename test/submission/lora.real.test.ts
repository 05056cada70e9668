import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from 'vitest';
import { SlipwayClient } from '../../client/api.js';
import { userSays } from '../../domain/inference/chat.js';
import { BASE, heldOut as allHeldOut, train, withPeft } from '../support/tickets.js';
import { slipwayIn } from './real-cli.js';

const chats = allHeldOut().slice(0, 25);
const instruction = chats[0][0].content;
const heldOut = chats.map(([, ticket, answer]) => ({ text: ticket.content, label: answer.content }));

const scratch = mkdtempSync(join(tmpdir(), 'slipway-lora-'));
const home = mkdtempSync(join(scratch, 'home-'));
const slipway = slipwayIn(home);

afterAll(async () => {
  await slipway('down');
  rmSync(scratch, { recursive: true, force: true });
});

it('serves a LoRA straight from the Trainer, and sorts tickets as PEFT does', async () => {
  const run = join(scratch, 'tickets');
  await train(run);
  const asChats = JSON.stringify(chats.map((chat) => chat.slice(0, -1)));
  const peft = JSON.parse(await withPeft('test/submission/peft-answers.py', run, asChats));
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
