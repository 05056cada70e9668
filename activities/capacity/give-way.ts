import { CHAT_HEARTBEAT_MS } from '../../adapters/system/chat-activity.js';
import type { MeasurementRef, Phase } from '../../domain/submission/run.js';
import type { Attempt } from '../support/attempt.js';
import { measurementHold, pendingHold } from './claims.js';
import { info } from '../support/log-lines.js';
import type { Services } from '../support/services.js';

const POLL_MS = 100;
const FIRST_CHAT_SECONDS = 3;

/** A number that changes with each user's request. It stays 0 where measurements do not give way. */
export function lastChat({ chats, settings }: Services): number {
  return settings.give_way.enabled ? (chats?.last() ?? 0) : 0;
}

/** Likewise, for the requests to models that have yet to pass their latency check. */
export function lastPreview({ previews }: Services): number {
  return previews?.last() ?? 0;
}

export function isChatting(services: Services, last = lastChat(services)): boolean {
  // A time in the future is that of a clock that has been set back.
  return Math.abs(Date.now() - last) < services.settings.give_way.quiet * 1000 + 2 * CHAT_HEARTBEAT_MS;
}

export function hasWaitedEnough({ settings }: Services, { details }: Attempt): boolean {
  return details.gave_way_seconds >= settings.give_way.limit;
}

/** Gives up the processor while someone is chatting, until the attempt has waited `give_way.limit` in all. */
export async function giveWay(services: Services, at: MeasurementRef, attempt: Attempt): Promise<void> {
  const { measurements, holds } = services.records;
  const mustWait = (): boolean => isChatting(services) && !hasWaitedEnough(services, attempt);
  if (mustWait()) {
    await holds.release(measurementHold(at, 'processor'));
    const since = new Date().toISOString();
    const line = info(at.kind, `gives-way:${since}`, 'Giving way to a chat');
    await measurements.save(at, { giving_way_since: since }, [line]);
    const began = attempt.seconds() - attempt.details.gave_way_seconds;
    while (mustWait()) {
      await attempt.sleep(POLL_MS);
      attempt.details.gave_way_seconds = attempt.seconds() - began;
    }
  }
  // An attempt that was killed while it waited has left this too.
  const { findings } = await measurements.current(at);
  if (findings.giving_way_since) await measurements.save(at, { giving_way_since: undefined });
}

/** Whoever has just deployed a model is about to talk to it, so heavy work that cannot be interrupted waits a moment. */
export async function leaveRoomForFirstChat(services: Services, at: MeasurementRef, attempt: Attempt): Promise<void> {
  const { chats, settings, records } = services;
  if (!chats || !settings.give_way.enabled) return;
  const age = Math.abs(Date.now() - Date.parse((await records.measurements.current(at)).started_at));
  await attempt.sleep(Math.max(0, 1000 * Math.min(settings.give_way.quiet, FIRST_CHAT_SECONDS) - age));
}

/** A latency check waits only for previews, which an admin alone can ask for. Users' traffic must not stall deploys. */
export async function giveWayToPreview(services: Services, at: Phase, attempt: Attempt): Promise<void> {
  const { phases, holds } = services.records;
  const mustWait = (): boolean => isChatting(services, lastPreview(services));
  if (!mustWait()) return;
  await holds.release(pendingHold(at, 'processor', 'latency_check'));
  await phases.log(at, info('latency_check', `gives-way:${Date.now()}`, 'Giving way to a preview'));
  while (mustWait()) await attempt.sleep(POLL_MS);
}

/** Runs `work` with a signal that aborts as soon as `isWanted` says that someone else wants the machine. */
export async function interruptibly<Result>(
  isWanted: () => boolean,
  work: (interrupted: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const interruption = new AbortController();
  const look = (): void => void (isWanted() && interruption.abort());
  const watch = setInterval(look, POLL_MS);
  look();
  return work(interruption.signal).finally(() => clearInterval(watch));
}
