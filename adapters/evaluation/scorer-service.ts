import { request } from 'undici';
import { z } from 'zod';
import type { ScorerService } from '../../domain/evaluation/settings.js';
import type { Score } from '../../domain/evaluation/stored.js';
import { parseJson } from '../../domain/parsing/json.js';
import { Outage, Refusal, rootMessageOf } from '../../domain/support/errors.js';
import { boundedText, dispatcherFor, keyIn } from '../outside-service.js';

export type ScoreByService = (body: object, signal: AbortSignal) => Promise<Score>;

const scored = z.object({ score: z.union([z.boolean().transform(Number), z.number().min(0).max(1)]) });
const BAD_INPUT = [400, 413, 422];

/** What the service says besides a score is not passed on, since it may quote the examples or its key. */
export function scorerService(
  name: string,
  { url, api_key_env }: ScorerService,
  env: NodeJS.ProcessEnv,
): ScoreByService {
  const key = api_key_env && keyIn(env, api_key_env, `evaluation.scorers.${name}.api_key_env`);
  const headers = { 'content-type': 'application/json', ...(key && { authorization: `Bearer ${key}` }) };
  const dispatcher = dispatcherFor(new URL(url), env);
  const post = async (json: object, signal: AbortSignal): Promise<[number, string | undefined]> => {
    const { statusCode, body } = await request(url, {
      method: 'POST',
      headers,
      body: JSON.stringify(json),
      dispatcher,
      signal,
    });
    return [statusCode, await boundedText(body)];
  };
  return async (json, signal) => {
    const [status, text = ''] = await post(json, signal).catch((error: unknown) => {
      signal.throwIfAborted();
      throw new Outage(`Cannot reach the scorer ${name}: ${rootMessageOf(error)}.`);
    });
    const fault = `The scorer ${name} answered HTTP ${status}`;
    if (status >= 500 || status === 408 || status === 429) throw new Outage(`${fault}.`);
    if (BAD_INPUT.includes(status)) return { failure: fault, mayPass: true };
    if (status >= 300) throw new Refusal(`${fault}. Check evaluation.scorers.${name}.`);
    const { data } = scored.safeParse(parseJson(text));
    if (data) return data;
    throw new Refusal(`The scorer ${name} did not answer with {"score": NUMBER}, from 0 to 1.`);
  };
}
