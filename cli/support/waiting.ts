import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError, type SlipwayClient } from '../../client/api.js';

const CHECK_SECONDS = 3;
const ENGINE_RETURN_SECONDS = 60;

/** While `work` lasts, says so if the service is in no state to do it. */
export async function warnIfStalled<Result>(
  client: SlipwayClient,
  warn: (message: string) => void,
  work: Promise<Result>,
): Promise<Result> {
  let waiting = true;
  let said: string | undefined;
  const check = (): void => {
    stallReason(client)
      .catch(() => 'The server is not answering. Trying again.')
      .then((reason) => {
        if (waiting && reason && reason !== said) warn(reason);
        said = reason;
      })
      .catch(() => undefined);
  };
  const timer = setInterval(check, CHECK_SECONDS * 1000);
  try {
    return await work;
  } finally {
    waiting = false;
    clearInterval(timer);
  }
}

async function stallReason(client: SlipwayClient): Promise<string | undefined> {
  const { temporal } = await client.serviceStatus();
  if (!temporal.reachable) return 'Temporal cannot be reached. The run goes on when it is back.';
  return temporal.workers === 0 ? 'No worker is polling. The run goes on when one starts.' : undefined;
}

/** Repeats `call` for up to a minute while the model's engine is being brought back. `onWait` is called once. */
export async function retryWhileEngineRestarts<Result>(
  call: () => Promise<Result>,
  onWait: () => void,
): Promise<Result> {
  const giveUpAt = Date.now() + ENGINE_RETURN_SECONDS * 1000;
  for (let attempt = 1; ; attempt++) {
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof ApiError && error.code === 'model_unavailable') || Date.now() > giveUpAt) throw error;
      if (attempt === 1) onWait();
      await sleep(250);
    }
  }
}
