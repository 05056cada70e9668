import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import OpenAI from 'openai';
import { onTestFinished, vi } from 'vitest';
import { Standings } from '../../application/arena/standings.js';
import { createEngines } from '../../adapters/engine/index.js';
import { openRecords } from '../../adapters/records/index.js';
import { directEndpoint } from '../../adapters/runtime/direct.js';
import type { Endpoint } from '../../adapters/runtime/runtime.js';
import { createStore } from '../../adapters/store/index.js';
import { SlipwayClient } from '../../client/api.js';
import { resolveFormatter } from '../../domain/inference/formatter.js';
import { gateOf } from '../../domain/submission/gate.js';
import { resolveGenerationParams } from '../../domain/inference/generation.js';
import { resolveLengths } from '../../domain/inference/lengths.js';
import { settingsFile } from '../../domain/settings/file.js';
import { follow } from '../../inference/gateway/follow.js';
import { Gateway } from '../../inference/gateway/gateway.js';
import { createApp } from '../../server/app.js';
import { serveCheckpoint } from '../profile/served.js';
import { startStandIn, type Turn } from '../profile/stand-in.js';

/** The real server in this process, with records that are written by hand and engines that are stand-ins or real. */
export async function openSite(given: object = {}, whenDone: (end: () => unknown) => void = onTestFinished) {
  const root = mkdtempSync(join(tmpdir(), 'slipway-gateway-'));
  const records = await openRecords(join(root, 'slipway.db'));
  const settings = settingsFile.parse(given);
  const endpoints = new Map<string, Endpoint>();
  const serving = {
    runtime: { endpoint: ({ name }) => Promise.resolve(endpoints.get(name)) },
    store: createStore(join(root, 'store')),
    engines: await createEngines(),
  };
  const askForRepair = vi.fn(() => Promise.resolve(true));
  const gateway = new Gateway({
    ...serving,
    records,
    settings: settings.gateway,
    askForRepair,
    askToWake: askForRepair,
  });
  const stop = await follow(gateway.directory, records.routes, { name: 'test', warn: console.error });
  const apiKey = 'the-key';
  const temporal = {
    pageOf: () => null,
    workers: { count: () => Promise.resolve(1) },
    startSubmission: () => Promise.resolve(true),
    startRollout: () => Promise.resolve(),
    startComparison: () => Promise.resolve(),
    cancelComparison: () => Promise.reject(new Error('It is down')),
  };
  const app = await createApp({
    ...serving,
    records,
    standings: new Standings(records, settings.arena),
    settings,
    gateway,
    apiKey,
    version: '0',
    limits: () => Promise.resolve({}),
    temporal,
  });
  const url = await app.listen({ host: '127.0.0.1', port: 0 });
  const engineEnds: (() => unknown)[] = [];
  whenDone(async () => {
    await app.close();
    await Promise.all(engineEnds.map((end) => end()));
    await gateway.meter.write();
    await stop();
    await records.close();
    rmSync(root, { recursive: true });
  });

  async function submit(model_repo = 'acme/model') {
    const fresh = { model_repo, developer_uid: 'admin', request: { model_repo }, gate: gateOf(settings, null) };
    return (await records.submissions.create(fresh)).submission;
  }

  async function deploy(answer: (turn: Turn) => void, { slots = 4, model = {}, ...more } = {}) {
    const engine = await startStandIn(answer);
    engineEnds.push(engine.close);
    return route(directEndpoint(engine.url), {
      engine: 'llama.cpp',
      slots,
      formatter: resolveFormatter('pygmalion', false),
      model: {
        kind: 'chat',
        scoring: null,
        bos_token: null,
        eos_token: null,
        special_tokens: [],
        num_parameters: 1,
        ...model,
      },
      generation_params: resolveGenerationParams({}, { tokens: 2048, limitedBy: '' }),
      ...more,
    });
  }

  /** A real checkpoint on a real llama-server, as a submission that sets no limits. */
  async function serve(from: Parameters<typeof serveCheckpoint>[1], { contextTokens = 2048, ...more } = {}) {
    const { model, where, serving, stop } = await serveCheckpoint(root, from, {
      contextTokens,
      threads: 1,
      name: `m${engineEnds.length}`,
      ...more,
    });
    engineEnds.push(stop);
    const { service, ...served } = where.served;
    const tokens = Math.min(contextTokens, model.context_length);
    const use = { ownTemplate: served.formatter === 'chat_template', scores: model.scoring !== null };
    const generation_params = resolveGenerationParams({}, { tokens, limitedBy: '' }, use);
    const open = { generation_params, lengths: resolveLengths({}, model, { tokens }), chosen_stops: [] };
    return route((await serving.runtime.endpoint(service))!, { ...served, ...open, model });
  }

  async function route(endpoint: Endpoint, facts: object) {
    const { id, service_name: name } = await submit();
    endpoints.set(name, endpoint);
    const at = { submission_id: id, phase: 0 };
    const inspected = { source: {}, ...facts };
    await records.phases.save(at, { inspected }, []);
    await records.phases.hold(at, { kind: 'service', name, lease: 'one' });
    await records.phases.transition({ ...at, to: 'deployed', reason: 'By the test', actor: 'test' });
    return id;
  }

  const api = new SlipwayClient({ url, apiKey });
  const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey, maxRetries: 0 });
  return {
    root,
    url,
    apiKey,
    settings,
    serving,
    records,
    gateway,
    askForRepair,
    temporal,
    api,
    openai,
    submit,
    deploy,
    serve,
    route,
  };
}

/** Answers with these pieces, streamed or whole as it was asked. */
export function saying(...pieces: string[]) {
  return ({ body, token, finish, response }: Turn) => {
    const counts = { tokens_evaluated: body.prompt.length, tokens_predicted: pieces.length, timings: { prompt_n: 1 } };
    if (!body.stream) return void response.end(JSON.stringify({ content: pieces.join(''), ...counts }));
    for (const piece of pieces) token(piece);
    finish(counts);
  };
}
