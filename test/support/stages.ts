import { SEVERAL_PARTS } from './checkpoints.js';
import type { Rig } from './rig.js';
import { until } from './until.js';

export type HeldStage = 'inspect' | 'convert' | 'deploy' | 'latency_check';

/**
 * Submits a new model, and returns once it is stuck in the middle of `stage`: a conversion with parts in the store,
 * or a latency check whose first round has failed and whose second is under way.
 */
export async function submitAndHold(rig: Rig, stage: HeldStage) {
  const repo = await rig.newRepo(stage === 'convert' ? SEVERAL_PARTS : {});
  const generation_params = { max_output_tokens: 4, max_input_tokens: 300 };
  const submit = () => rig.submit({ model_repo: repo, generation_params });

  if (stage === 'inspect' || stage === 'convert') {
    const gate = rig.hub.hold(stage === 'inspect' ? 'config' : 'weights');
    const id = await submit();
    await gate.held;
    if (stage === 'convert') await rig.logs(id, /^[1-9]\d*%.* MB$/);
    return { id, repo, release: () => gate.release() };
  }

  rig.engineRules(stage === 'deploy' ? { holdStart: true } : { failRequests: [2], holdRequest: 8 });
  const id = await submit();
  await until(`${id} is held in ${stage}`, () =>
    stage === 'deploy' ? rig.engineSaw(id, 'start').length === 1 : rig.engineSaw(id, 'request').length === 8,
  );
  return { id, repo, release: () => rig.engineRules({}) };
}
