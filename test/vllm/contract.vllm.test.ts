import { afterAll, beforeAll } from 'vitest';
import { openAiContract, type Served } from '../inference/openai-contract.js';
import { CALLER, PROMPTED_CALLER, THINKER } from '../inference/scripts.js';
import { makeCheckpoint } from '../support/checkpoints.js';
import { makeScripted } from '../support/scripted.js';
import { VllmRig } from './rig.js';

const rig = new VllmRig();
let served: Served;

beforeAll(async () => {
  await rig.open({ quality_check: 'off' });
  // vLLM's attention on a processor takes no head of 16 dimensions.
  const folder = await makeCheckpoint(rig.root, { dtype: 'F32', heads: 2 });
  const scripted = await Promise.all([THINKER, CALLER, PROMPTED_CALLER].map((each) => makeScripted(rig.root, each)));
  const [random, thinker, caller, prompted] = await Promise.all(
    [folder, ...scripted].map((each) => rig.deployExact(each)),
  );
  served = { openai: rig.openai, random, thinker, caller, prompted, folder };
});
afterAll(() => rig.close());

openAiContract(() => served);
