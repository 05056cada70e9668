import { describe, expect, it } from 'vitest';
import { givesUp, hangs, mockedWorkflows } from '../support/workflows.js';

const temporal = mockedWorkflows();
const source = { type: 'hub', repo: 'acme/model', revision: 'a'.repeat(40) };
const input = { artifact: 'abc123', source, quantization: 'q8_0' } as never;

describe.concurrent('a conversion', () => {
  it.each([
    ['succeeds', () => ({ outcome: 'converted' }), { outcome: 'converted' }],
    ['gives up', givesUp('The Hub is down'), { outcome: 'failed', reason: 'The Hub is down', source }],
  ])('removes the job that it ran when that %s', async (_, runConvertJob, result) => {
    const run = await temporal.start('conversion', [input], { runConvertJob });
    expect(await run.handle.result()).toEqual(result);
    expect(run.inputsOf('runConvertJob')).toMatchObject([{ artifact: 'abc123', lease: expect.any(String) }]);
    expect(run.inputsOf('removeConvertJob')).toEqual(run.inputsOf('runConvertJob'));
  });

  it('removes the job after it has stopped, when it is cancelled', async () => {
    const run = await temporal.start('conversion', [input], { runConvertJob: hangs });
    await run.called('runConvertJob');
    await run.handle.cancel();
    expect(await run.closing()).toBe('CANCELLED');
    expect(run.runningAt('removeConvertJob')).toEqual([]);
  });
});
