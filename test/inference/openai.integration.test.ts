import { afterAll, beforeAll } from 'vitest';
import { scratchFolder } from '../checkpoint/harness.js';
import { makeCheckpoint } from '../support/checkpoints.js';
import { makeScripted } from '../support/scripted.js';
import { openAiContract, type Served } from './openai-contract.js';
import { CALLER, PROMPTED_CALLER, THINKER } from './scripts.js';
import { openSite } from './site.js';

const root = scratchFolder();
const site = await openSite({}, afterAll);
let served: Served;

beforeAll(async () => {
  const folder = await makeCheckpoint(root, { dtype: 'F32' });
  served = {
    openai: site.openai,
    thinker: await site.serve(await makeScripted(root, THINKER)),
    caller: await site.serve(await makeScripted(root, CALLER)),
    prompted: await site.serve(await makeScripted(root, PROMPTED_CALLER)),
    random: await site.serve(folder, { quantization: 'f16' }),
    folder,
  };
});

openAiContract(() => served);
