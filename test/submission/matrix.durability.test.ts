import { afterAll, beforeAll, describe, expect, it, TestRunner } from 'vitest';
import * as workflows from '../../workflows/index.js';
import { CrashPoints } from '../support/durability/crash-points.js';
import { alike, effectsOf, standingOf } from '../support/durability/evidence.js';
import { MODES, Run, SHARED_WORKFLOWS, type Mode } from '../support/durability/run.js';
import { TIMEOUT_MS, Site } from '../support/durability/site.js';
import { PLANTED, STORIES, type Story } from '../support/durability/stories.js';

interface Told {
  story: string;
  run: Run;
  outcome: Record<string, unknown> & { id?: string };
}

/** They return what one attempt saw or did just then. Every other activity must return the same each time. */
const REPORTERS = /\/(standing|reconcile|planReconciliation|reviewModels|grantClaims)$/;
const ALL: Record<string, Story> = { ...STORIES, planted: PLANTED };
// Two deaths in a row take as long as the other modes together.
const modes = (Object.keys(MODES) as Mode[]).filter((mode) => mode !== 'twice' || TestRunner.matchesTags(['extended']));
const site = new Site();
const { rig } = site;
const crashPoints = new CrashPoints(rig);
const told: Told[] = [];

const runsOf = (story: string, mode?: Mode) => told.filter((each) => each.story === story && each.run.mode === mode);
const baselineOf = (story: string) => runsOf(story)[0]!;

async function tell(story: string, runs: Run[]) {
  const { workflows, tell } = ALL[story]!;
  const one = async (run: Run) => {
    told.push({ story, run, outcome: await crashPoints.following(run, () => tell(site, run)) });
  };
  if (workflows.some((each) => SHARED_WORKFLOWS.includes(each))) for (const run of runs) await one(run);
  else await Promise.all(runs.map(one));
}

function tellAll(runs: (story: string) => Run[]) {
  return crashPoints.killingUntil(Promise.all(Object.keys(ALL).map((story) => tell(story, runs(story)))));
}

/** Every point that the story reached undisturbed, in every mode. */
function crashingRuns(story: string) {
  const { workflows, shares = 1, only = /./ } = ALL[story]!;
  const points = [...baselineOf(story).run.calls.keys()].filter((point) => only.test(point));
  return modes.flatMap((mode) => {
    const count = mode === 'twice' ? shares : 1;
    return Array.from({ length: count }, (_, share) => {
      const own = points.filter((_, index) => index % count === share);
      return new Run(`${story}-${mode}-${share}`, workflows, mode, own);
    });
  });
}

beforeAll(async () => {
  await site.open();
  await crashPoints.open();
  await tellAll((story) => [new Run(`${story}-calm`, ALL[story]!.workflows)]);
  await tellAll(crashingRuns);

  // For the artifacts that failed runs leave cached.
  await site.execute('reconciler');
  for (const each of told) {
    const { id } = each.outcome;
    if (id) await site.told(id);
    const last = id && { ...(await standingOf(site, id)), ...(await effectsOf(site, id)) };
    each.outcome = alike(each.run.name, { ...each.outcome, ...last });
  }
}, TIMEOUT_MS);

afterAll(async () => {
  await site.close();
  crashPoints.close();
});

describe.each(Object.keys(STORIES))('the story %s', (story) => {
  it.each(modes)('ends the same, with each effect once, when the worker dies %s', (mode) => {
    expect(runsOf(story, mode)).not.toEqual([]);
    for (const { run, outcome } of runsOf(story, mode)) {
      expect(outcome, run.name).toEqual(baselineOf(story).outcome);
      for (const point of run.points) {
        const { deaths, results = [] } = run.calls.get(point) ?? {};
        expect(deaths, `the deaths at ${point}`).toEqual(MODES[mode]);
        if (REPORTERS.test(point)) continue;
        expect(results, `the results of ${point}`).toEqual(results.map(() => results[0]));
      }
    }
  });
});

it.each(modes)('has reached every activity and every workflow with a death %s', (mode) => {
  const reached = Object.keys(STORIES)
    .flatMap((story) => runsOf(story, mode))
    .flatMap(({ run }) => [...run.calls].filter(([, { deaths }]) => deaths.length === MODES[mode].length))
    .flatMap(([point]) => point.split(/[/ ]/).slice(0, 2));
  const missed = [...crashPoints.activities, ...Object.keys(workflows)].filter((name) => !reached.includes(name));
  expect(crashPoints.activities).toContain('inspect');
  expect(missed, 'Add a story to stories.ts that calls these').toEqual([]);
});

it('compares with undisturbed runs that had their effects', () => {
  const statuses = ['pending', 'deployed', 'inactive', 'pending', 'deployed', 'torndown'];
  expect(baselineOf('life').outcome).toMatchObject({
    statuses,
    webhooks: statuses.map((status) => `submission.${status}`).sort(),
    downloads: 1,
    engineStarts: 3,
    profilerStarts: 1,
    loadJobs: 2,
    // Two checks of two rounds of two, and two scorings of three.
    engineRequests: 14,
    deployed: { profile: 'done', scoring: 'done', engines: 1 },
  });
  expect(baselineOf('terminated').outcome).toMatchObject({
    planned: [expect.stringContaining('terminated')],
    reclaimed: 1,
    reconciled: { status: 'failed', engines: 0 },
  });
  expect(baselineOf('battles').outcome).toMatchObject({ status: 'done', judged: 4, rated: 4 });
  expect(baselineOf('promotion').outcome).toEqual({ moves: [[true, 'the arena']] });
  expect(baselineOf('comparing').outcome).toMatchObject({ status: 'done', scores: [{ score: 0.75, examples: 4 }] });
  expect(baselineOf('napping').outcome).toMatchObject({
    asleep: { engines: 0, holds: ['artifact'] },
    awake: { engines: 1 },
    engineStarts: 2,
  });
  expect(baselineOf('rolling').outcome).toMatchObject({ status: 'promoted', moves: 2 });
  expect(baselineOf('following').outcome).toMatchObject({ submitted: 1, records: 1, last_error: null });
});

it('catches an activity that is not idempotent', () => {
  const answers = (mode?: Mode) => JSON.stringify(runsOf('planted', mode)[0]!.outcome).match(/Cannot deactivate/g);
  expect([undefined, ...modes].map((mode) => answers(mode)?.length)).toEqual([1, 1, 2, 3].slice(0, 1 + modes.length));
  expect(runsOf('planted', 'after')[0]!.outcome).not.toEqual(baselineOf('planted').outcome);
});

it('leaves nothing, and has met no fault', async () => {
  await rig.tearDownAll();
  expect(await rig.leftovers()).toEqual([]);
  expect(await rig.records.claims.all()).toEqual([]);
  expect(crashPoints.faults).toEqual([]);
});
