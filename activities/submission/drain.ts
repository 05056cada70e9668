import type { GatewayReport } from '../../adapters/records/inference/routes.js';
import type { Attempt } from '../support/attempt.js';
import type { Services } from '../support/services.js';

const POLL_MS = 25;
/** A gateway reports each second while a model is being taken down. Timed here, so that no two clocks must agree. */
const SILENCE_SECONDS = 5;

/** Waits until no gateway has a request for a model that is fenced. Returns false if the deadline came first. */
export async function drain({ records, settings }: Services, id: string, attempt: Attempt): Promise<boolean> {
  const { routes } = records;
  const fencedAt = await routes.version();
  const began = attempt.seconds() - attempt.details.waited_seconds;
  const heard = new Map<string, { time: string; at: number }>();
  const isSilent = ({ name, time }: GatewayReport): boolean => {
    if (heard.get(name)?.time !== time) heard.set(name, { time, at: attempt.seconds() });
    return attempt.seconds() - heard.get(name)!.at > SILENCE_SECONDS;
  };

  for (;;) {
    const awaited = (await routes.reports()).filter(({ version, busy }) => version < fencedAt || busy.includes(id));
    if (awaited.length === 0) return true;
    for (const { name } of awaited.filter(isSilent)) await routes.forget(name);
    attempt.details.waited_seconds = attempt.seconds() - began;
    if (attempt.details.waited_seconds > settings.gateway.drain_timeout) return false;
    await attempt.sleep(POLL_MS);
  }
}
