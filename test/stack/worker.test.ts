import { compileWorkerOptions } from '../../node_modules/@temporalio/worker/lib/worker-options.js';
import { expect, test } from 'vitest';
import { log } from '../../adapters/log.js';
import { PATIENT_SANDBOX } from '../../worker/main.js';

test("Temporal's SDK reads the untyped option that lets a frozen worker live", () => {
  const options = compileWorkerOptions({ taskQueue: 'any', ...PATIENT_SANDBOX }, log);
  expect(options.isolateExecutionTimeoutMs).toBe(600_000);
});
