import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { prepareEngine } from '../../adapters/engine/llama.cpp/local.js';
import { findGpus, nvidiaSmi } from '../../adapters/system/gpus.js';
import type { SubmissionInput } from '../../client/api.js';
import { userSays } from '../../domain/inference/chat.js';
import { MIB } from '../../domain/parsing/limits.js';
import type { TinyOptions } from '../../jobs/tiny-checkpoint/index.js';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';
import { Card } from './card.js';

/** Its key-value cache takes 1 GiB, so it fills a card as a large model does, and is quick to make. */
const MODEL: TinyOptions = { hidden: 512, heads: 4, kvHeads: 4, layers: 16, context: 8192 };
/** Too little for CUDA even to start. */
const NO_ROOM = 32 * MIB;
/** A desktop's own use of its card varies by less than this, and any engine takes more. */
const DRIFT = 128 * MIB;
/** The driver may have to compile the engine's kernels first. */
const LIMIT_MS = 600_000;

const hasCard = (await findGpus(process.env)).some(({ cuda }) => cuda);
if (!hasCard) {
  process.stderr.write(
    'The GPU tests were SKIPPED, since nvidia-smi lists no card, or CUDA_VISIBLE_DEVICES hides it.\n',
  );
}

describe.runIf(hasCard)('on an NVIDIA card', () => {
  const rig = new Rig();
  let card: Card;
  let name: string;
  let device: string;
  let freeAtFirst: number;

  beforeAll(async () => {
    const first = process.env.CUDA_VISIBLE_DEVICES?.split(',')[0] ?? '0';
    const row = await nvidiaSmi([`--id=${first}`, '--query-gpu=uuid,name', '--format=csv,noheader'], process.env);
    [process.env.CUDA_VISIBLE_DEVICES, name = ''] = row.trim().split(', ');
    device = `${name} (CUDA)`;
    expect(await prepareEngine({ onLine: console.log })).toMatchObject({ device, gpu_fault: undefined });

    const settings = {
      engine: { cache_memory: '2GB' },
      latency_check: { requests: 1, rule: 'best_round' },
      // Random weights suffer more from quantization than trained ones.
      quality_check: { enabled: 'auto', max_kl_divergence: 10, min_top_token_agreement: 0 },
      profile: { enabled: false, levels: [1, 4], samples: 4 },
      hardware: { fitted: {}, whole: { args: ['--gpu-layers', 999] }, processor: { args: ['--device', 'none'] } },
    };
    // The user's own PATH, which lacks the rig's stand-in for llama-server.
    const { PATH, LD_LIBRARY_PATH, CUDA_VISIBLE_DEVICES } = process.env;
    await rig.open(settings, { PATH, LD_LIBRARY_PATH, CUDA_VISIBLE_DEVICES });
    card = new Card();
    freeAtFirst = card.free();
  });
  afterAll(() => rig.close());
  afterEach(async () => {
    card.release();
    await rig.tearDownAll();
    expect(rig.engines()).toEqual([]);
    await until('the card has its memory back', () => taken() < DRIFT);
  });

  const taken = () => freeAtFirst - card.free();
  const submit = async (request: Partial<SubmissionInput> = {}, model = MODEL) =>
    rig.submit({ model_repo: request.model_repo ?? (await rig.newRepo(model)), ...request });
  const deployed = async (id: string) => ({ id, ...(await rig.reaches(id, 'deployed', LIMIT_MS)) });
  const deploy = async (...args: Parameters<typeof submit>) => deployed(await submit(...args));
  const expectReply = async (id: string) =>
    expect((await rig.api.chat(id, userSays('Hello'))).model_output).toMatch(/\w/);
  const profile = async (id: string) => {
    await rig.api.signalAndWait(id, 'profile');
    return rig.api.measured(id);
  };

  it('serves a model with the build that was chosen, and gives the memory back on teardown', async () => {
    const { id, served_by, memory_needed } = await deploy();
    expect(served_by).toMatchObject({ device, warning: null });
    await expectReply(id);
    expect(taken()).toBeGreaterThan(memory_needed!.cache!);

    await rig.api.signalAndWait(id, 'teardown');
    expect(taken()).toBeLessThan(DRIFT);
  });

  it("measures a quantization's damage", async () => {
    const { id, served_by, quality_check } = await deploy({ quantization: 'q4_0' }, {});
    expect(served_by).toMatchObject({ device, warning: null });
    expect(quality_check!.kl_divergence).toBeGreaterThan(0);
    await expectReply(id);
  });

  it('gives the scores that the processor gives', async () => {
    const model_repo = await rig.newRepo({ ...MODEL, layers: 2, context: 512, labels: 1 });
    const texts = ['The ship left the harbour.', 'What time is it?', 'No'];
    const scoresOn = async (hardware: string) => {
      const { id, served_by } = await deploy({ model_repo, hardware, quantization: 'f16' });
      expect(served_by!.device === device).toBe(hardware === 'fitted');
      return (await rig.api.predict(id, texts)).predictions.flatMap(({ logits }) => logits);
    };
    const expected = await scoresOn('processor');
    expect(new Set(expected).size).toBe(texts.length);
    expect(await scoresOn('fitted')).toEqual(expected.map((score) => expect.closeTo(score, 1)));
  });

  it('serves two models at once, and frees the share of one that is deactivated', async () => {
    const [one, other] = await Promise.all([deploy(), deploy()]);
    for (const { served_by } of [one, other]) expect(served_by).toMatchObject({ device, warning: null });
    await Promise.all([one, other, one, other].map(({ id }) => expectReply(id)));

    const byBoth = taken();
    await rig.api.signalAndWait(one.id, 'deactivate');
    expect(byBoth - taken()).toBeGreaterThan(one.memory_needed!.cache!);
    await expectReply(other.id);
  });

  it('puts the layers that do not fit on the processor, and says so', async () => {
    const { id, memory_needed } = await deploy();
    const whole = taken();
    await rig.api.signalAndWait(id, 'deactivate');
    // llama.cpp keeps 1 GiB free.
    card.leave(whole + 1024 * MIB - memory_needed!.cache! / 2);
    await rig.api.signalAndWait(id, 'redeploy');
    const { served_by } = await deployed(id);
    expect(served_by!.device).toMatch(/\(CUDA\) for \d+ of 17 layers/);
    expect(served_by!.warning).toMatch(/Only \d+ of its 17 layers are on the GPU/);
    await expectReply(id);
  });

  it.each([
    ['room only for CUDA itself', 1024 * MIB],
    ['no room at all', NO_ROOM],
  ])('checks and serves a model on the processor if the card has %s, and says so', async (_, room) => {
    card.leave(room);
    const { id, served_by, quality_check } = await deploy({ quantization: 'q4_0' }, {});
    expect(served_by!.device).not.toContain(name);
    expect(served_by!.warning).toContain(`${name} has no room`);
    expect(quality_check!.kl_divergence).toBeGreaterThan(0);
    await expectReply(id);
  });

  it('fails a model that must be on the card and runs out of memory, and spares its neighbour', async () => {
    const neighbour = await deploy();
    card.leave(taken() - neighbour.memory_needed!.cache! / 2);
    const { status_reason } = await rig.reaches(await submit({ hardware: 'whole' }), 'failed', LIMIT_MS);
    expect(status_reason).toMatch(/out of memory/);
    await expectReply(neighbour.id);
  });

  it('brings back an engine that dies while another program takes the card', async () => {
    const { id } = await deploy();
    await rig.stop('worker', 'SIGTERM');
    process.kill(rig.engines(id)[0]!.pid, 'SIGKILL');
    await until('its memory is free', () => rig.engines(id).length === 0 && card.free() > 1024 * MIB);
    card.leave(NO_ROOM);
    await rig.start('worker');
    await until('it is back on the processor', async () => {
      const { health, served_by } = await rig.api.get(id);
      return health === 'healthy' && served_by!.warning?.includes('has no room');
    });
    await expectReply(id);
  });

  it('profiles a second copy on the card, and removes it', async () => {
    const { id } = await deploy();
    const byOne = taken();
    const record = await profile(id);
    expect(record.profile).toMatchObject({ outcome: 'done', isolated: true, served_by: { device, warning: null } });
    expect(record.gpu_counts).toEqual({ [name]: 1 });
    expect(record.latencies!.map(({ failures }) => failures)).toEqual([0, 0]);
    expect(taken() - byOne).toBeLessThan(DRIFT);
  });

  it('profiles the serving copy if a second one would not be on the card', async () => {
    const { id } = await deploy();
    card.leave(1024 * MIB);
    const record = await profile(id);
    expect(record.profile).toMatchObject({ outcome: 'done', isolated: false, served_by: { device, warning: null } });
  });
});
