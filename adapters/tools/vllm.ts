import { Refusal } from '../../domain/support/errors.js';
import { onPath } from './locate.js';

/** Slipway does not install vLLM, whose build has to match the machine's GPU and driver. */
export function vllmOnPath(env: NodeJS.ProcessEnv): string {
  const [program] = onPath('vllm', env);
  if (program) return program;
  throw new Refusal(
    "The hardware class runs vLLM, and there is no vllm on the worker's PATH. Install it and run `slipway up` again, " +
      'or choose a class that runs llama.cpp.',
  );
}
