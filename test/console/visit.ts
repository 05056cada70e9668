import type { Browser, Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, vi } from 'vitest';
import type { Status } from '../../client/api.js';
import { gateOf } from '../../domain/submission/gate.js';
import type { SubmissionRequest } from '../../domain/submission/request.js';
import { openSite, saying } from '../inference/site.js';
import { launchChromium } from './chromium.js';
import { newVisitor } from './support.js';

/** One browser for a file. Each visit has the real server in this process, no worker, and a tab that is signed in. */
export function visits() {
  let browser: Browser;
  beforeAll(async () => void (browser = await launchChromium()));
  afterAll(() => browser.close());

  return async function visit(settings: object = {}) {
    const site = await openSite(settings);
    const temporal = Object.assign(site.temporal, { signal: vi.fn().mockResolvedValue(true), dryRun: vi.fn() });
    const { records } = site;
    const faults: string[] = [];
    const page = await newVisitor(browser, site.url, faults);
    onTestFinished(async () => {
      await page.context().close();
      expect(faults).toEqual([]);
    });
    const signIn = (key: string) => page.request.post('/api/session', { headers: { authorization: `Bearer ${key}` } });
    await signIn(site.apiKey);

    const at = async (id: string) => ({ submission_id: id, phase: (await records.submissions.get(id))!.phase });
    async function move(id: string, to: Status, why = {}) {
      for (const hold of await records.holds.find({ kind: 'service', holder: id })) await records.holds.release(hold);
      await records.phases.transition({ ...(await at(id)), to, reason: 'By the test', actor: 'test', ...why });
    }
    /** A record that has never run. */
    async function add(request: SubmissionRequest, status: Status = 'pending', developer_uid = 'admin') {
      const fresh = { model_repo: request.model_repo, developer_uid, request, gate: gateOf(site.settings, null) };
      const { id } = (await records.submissions.create(fresh)).submission;
      if (status !== 'pending') await move(id, status);
      return id;
    }
    /** Begins a profile or a scoring, and ends it unless `outcome` is null. */
    async function measure(id: string, kind, outcome, findings: object, changes = {}) {
      const ref = { submission_id: id, kind, lease: crypto.randomUUID() };
      const line = { type: 'log', level: 'info', source: 'test', key: ref.lease, message: 'Measuring' } as const;
      await records.phases.measure(
        await at(id),
        { kind, lease: ref.lease, settings: { ...site.settings[kind], ...changes } },
        () => line,
      );
      await records.measurements.save(ref, findings);
      if (outcome)
        await records.measurements.close(ref, outcome, outcome === 'done' ? 'It is done' : 'The engine died');
    }
    /** So many requests a second, within a budget of 2 s. */
    function profile(id: string, throughput: number) {
      const level = (times: number) => ({
        batch_size: throughput * times,
        throughput,
        latency_mean: times,
        latency_p90: times,
        failures: 0,
        samples: 8,
      });
      return measure(id, 'profile', 'done', { levels: [level(1), level(4)] }, { latency_budget: 2, input_tokens: 100 });
    }
    const says = (reply: string) => site.deploy(saying(reply));
    return { ...site, browser, temporal, page, faults, signIn, at, add, move, measure, profile, says };
  };
}

/** The server gets the next such request, and the page never hears its answer. */
export function loseAnswer(page: Page, path: string) {
  return page.route(`**${path}`, (route) => route.fetch().then(() => route.abort()), { times: 1 });
}

/** The next such request goes on only once it is released. */
export async function holdRequest(page: Page, path: string) {
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  await page.route(`**${path}`, (route) => released.then(() => route.continue()).catch(() => {}), { times: 1 });
  return release;
}
