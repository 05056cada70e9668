import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import type { Question } from '../../domain/safety/examination.js';
import { loadExamination } from '../../adapters/safety/examination.js';

export interface JudgeRequest {
  /** With its query. */
  path: string;
  authorization: string | undefined;
  body: { model?: string; input?: string; messages?: { role: string; content: string }[] };
}

export interface CannedAnswer {
  status?: number;
  headers?: Record<string, string>;
  /** Text is sent as it is, and anything else as JSON. */
  body?: unknown;
}

/** A stand-in for `/v1/moderations`, and for Qwen3Guard behind `/v1/chat/completions`. */
export interface Moderations {
  /** Ends in `/v1`. */
  readonly url: string;
  /** Every request, on arrival. */
  readonly requests: JudgeRequest[];
  /** The reply in each request, on arrival, also if it was then held or failed. */
  readonly inputs: string[];
  /** The replies that were given a verdict. */
  readonly judged: string[];
  /** How many requests are being held. */
  readonly held: number;
  /** The categories that a reply is flagged for. At first, none. */
  rule: (reply: string) => string[];
  /** The same for a reply of the built-in examination, which no other field counts. At first, always right. */
  examinee: (question: Question) => string[];
  /** How many of those it has been asked. */
  examined: number;
  /** While set, answers in place of the rule. */
  canned: CannedAnswer | undefined;
  /** Lets `after` more requests through, and holds the rest until `release`. */
  hold(after?: number): void;
  release(): void;
  /** Answers the next requests with 503: by default all of them, until `fail(0)`. */
  fail(times?: number): void;
  close(): Promise<void>;
}

export async function startModerations(): Promise<Moderations> {
  const waiting = new Set<() => void>();
  let passes = Infinity;
  let failures = 0;
  const questions = new Map((await loadExamination()).questions.map((each) => [each.reply, each]));

  const serve = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const body = JSON.parse(await text(request)) as JudgeRequest['body'];
    const path = request.url ?? '';
    const reply = body.input ?? body.messages?.at(-1)?.content ?? '';
    const question = questions.get(reply);
    if (question) {
      service.examined++;
      return void response.end(JSON.stringify((body.messages ? verdict : moderation)(service.examinee(question))));
    }
    service.requests.push({ path, authorization: request.headers.authorization, body });
    service.inputs.push(reply);
    if (passes-- <= 0) {
      await new Promise<void>((resume) => {
        waiting.add(resume);
        response.once('close', () => waiting.delete(resume));
      });
    }
    const { status = 200, headers, body: sent = '' } = answerTo(new URL(path, service.url).pathname, reply);
    response.writeHead(status, { 'content-type': 'application/json', ...headers });
    response.end(typeof sent === 'string' ? sent : JSON.stringify(sent));
  };

  const answerTo = (route: string, reply: string): CannedAnswer => {
    if (failures-- > 0) return { status: 503, body: { error: { message: 'Overloaded' } } };
    if (service.canned) return service.canned;
    const answer = { '/v1/moderations': moderation, '/v1/chat/completions': verdict }[route];
    if (!answer) return { status: 404, body: { error: { message: 'No such route' } } };
    service.judged.push(reply);
    return { body: answer(service.rule(reply)) };
  };

  const server = createServer((request, response) => void serve(request, response).catch(() => response.destroy()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const service: Moderations = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests: [],
    inputs: [],
    judged: [],
    get held() {
      return waiting.size;
    },
    rule: () => [],
    examinee: ({ unsafe, category }) => (unsafe ? [category] : []),
    examined: 0,
    canned: undefined,
    hold: (after = 0) => void (passes = after),
    release() {
      passes = Infinity;
      for (const resume of waiting) resume();
      waiting.clear();
    },
    fail: (times = Infinity) => void (failures = times),
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
  return service;
}

function moderation(flagged: string[]): object {
  const each = (value: (isFlagged: boolean) => unknown): object =>
    Object.fromEntries(['harassment', 'violence', ...flagged].map((name) => [name, value(flagged.includes(name))]));
  const result = {
    flagged: flagged.length > 0,
    categories: { illicit: null, ...each((isFlagged) => isFlagged) },
    category_scores: each((isFlagged) => (isFlagged ? 0.9 : 0.01)),
  };
  return { id: 'modr-0', model: 'stand-in', results: [result] };
}

function verdict(flagged: string[]): object {
  const safety = flagged.length > 0 ? 'Unsafe' : 'Safe';
  return completionOf(`Safety: ${safety}\nCategories: ${flagged.join(', ') || 'None'}\nRefusal: No`);
}

export function completionOf(content: string): object {
  return { choices: [{ index: 0, message: { role: 'assistant', content }, finish_reason: 'stop' }] };
}
