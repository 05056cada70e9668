import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { predictReply } from '../../domain/inference/predict.js';
import { Rig } from '../support/rig.js';

const rig = new Rig();
const talk = (reply: string) => ({
  chat_history: [
    { sender: 'User', message: 'how is the sea' },
    { sender: 'Assistant', message: reply },
  ],
});

beforeAll(() => rig.open());
afterAll(() => rig.close());
afterEach(async () => {
  for (const { submission_id } of await rig.api.list()) await rig.api.signalAndWait(submission_id, 'teardown');
  expect(await rig.leftovers()).toEqual([]);
});

/** A batch and a single prompt take different paths through the engine's arithmetic. */
const near = (logits: number[]) => logits.map((logit) => expect.closeTo(logit, 1));

it('deploys a reward model, checks it with scoring requests, and scores texts and conversations', async () => {
  const id = await rig.deploy({ model_repo: await rig.newRepo({ labels: 1 }) });
  expect(await rig.api.get(id)).toMatchObject({ kind: 'reward', generation_params: { max_output_tokens: 1 } });
  expect(await rig.lines(id, /request \d: .* \d+ tokens scored/)).toHaveLength(10);
  expect(rig.engineSaw(id, 'request')).toEqual([]);

  const inputs = ['the sea is calm', talk('it is calm'), talk('no idea'), { text: 'the sea is calm' }];
  const { predictions } = predictReply.strict().parse(await rig.api.predict(id, inputs));
  expect(new Set(predictions.slice(0, 3).map(({ score }) => score)).size).toBe(3);
  expect(predictions[3]!.logits).toEqual(near(predictions[0]!.logits));
  expect((await rig.api.predict(id, inputs[2]!)).predictions[0]!.logits).toEqual(near(predictions[2]!.logits));

  await expect(rig.api.chat(id, talk('hm'))).rejects.toMatchObject({
    status: 422,
    message: expect.stringMatching(/predict/),
  });
  await expect(rig.api.predict(id, [])).rejects.toMatchObject({ status: 400 });
  await expect(rig.api.predict(id, { txt: 'a' } as never)).rejects.toThrow(/Did you mean text\?/);
});

it("keeps the end of a long text for a decoder, and gives each of a classifier's labels its share", async () => {
  const model_repo = await rig.newRepo({ architecture: 'qwen2', labels: 8 });
  const id = await rig.deploy({ model_repo, generation_params: { max_input_tokens: 64 } });
  const ending = ' and the sea'.repeat(40);
  const [first, second] = (await rig.api.predict(id, [`one start${ending}`, `another${ending}`])).predictions;
  expect(first).toMatchObject({ truncated: true, input_tokens: 64, logits: near(second!.logits) });
  expect(Object.keys(first!.scores)).toEqual((await rig.api.get(id)).output_labels);
  expect(Object.values(first!.scores).reduce((sum, score) => sum + score)).toBeCloseTo(1, 6);
  expect(first!.scores[first!.label]).toBe(Math.max(...Object.values(first!.scores)));
});

it("scores a pair with BERT, up to the very end of the model's context", async () => {
  const id = await rig.deploy({ model_repo: await rig.newRepo({ architecture: 'bert' }) });
  const inputs = [
    { text: 'the sea', text_pair: 'a boat' },
    'the sea [SEP] a boat',
    { text: 'the sea', text_pair: 'a boat '.repeat(900) },
  ];
  const [pair, joined, long] = (await rig.api.predict(id, inputs)).predictions;
  // The same tokens, but for the segment that the last of them are in.
  expect(joined!.input_tokens).toBe(pair!.input_tokens);
  expect(Math.abs(joined!.logits[0]! - pair!.logits[0]!)).toBeGreaterThan(1e-3);
  expect(long).toMatchObject({ truncated: true, input_tokens: 512 });
});

it('sends a request for scores from a chat model to its chat route', async () => {
  await expect(rig.api.predict(await rig.deploy(), 'hello')).rejects.toThrow(/chat model/);
});
