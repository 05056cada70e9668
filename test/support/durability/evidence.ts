import type { Site } from './site.js';

const BY_OTHER_RUNS = / in the queue|^Examining the judge/;

/** Without what differs between any two runs: the model's name, hashes, times and measured figures. */
export function alike<Value>(name: string, value: Value): Value {
  const blur = (_: string, each: unknown) =>
    typeof each === 'string'
      ? each
          .replaceAll(name, 'NAME')
          .replace(/\b[0-9a-f]{12,}\b/g, 'HASH')
          .replace(/\d+\.\d+|\d+(?= tokens in )/g, 'N')
      : each;
  return JSON.parse(JSON.stringify(value), blur);
}

/** A submission as it stands now: its record, its holds and its processes. */
export async function standingOf({ rig }: Site, id: string) {
  const record = await rig.api.get(id);
  const { status, status_reason, status_actor, health, deployment, artifact_uri, latency_check, profile, safety } =
    record;
  const holds = (await rig.records.holds.find()).filter(({ holder }) => holder.startsWith(id));
  return {
    status,
    status_reason,
    status_actor,
    health,
    deployment,
    artifact_uri,
    stages: record.stages.map(({ name, deployment, outcome }) => `${deployment} ${name} ${outcome}`).sort(),
    rounds: latency_check?.rounds.map(({ latencies, failed }) => ({ timed: latencies.length, failed })),
    profile: profile?.outcome,
    levels: record.latencies?.map(({ batch_size, samples, failures }) => ({ batch_size, samples, failures })),
    scoring: safety?.outcome,
    marks: safety?.examination,
    flagged: safety?.flagged_share,
    holds: holds.map(({ kind }) => kind).sort(),
    engines: rig.engines(id).length,
  };
}

/** All that has been done for a submission, by its log and by the account of the engines, the Hub and the receiver. */
export async function effectsOf({ rig, posts }: Site, id: string) {
  const lines: Record<string, string[]> = {};
  const events = await rig.events(id);
  for (const { type, source, message } of events) {
    // Progress is sampled by the clock, and the queue and the judge's examination depend on the other runs.
    if (type !== 'progress' && !BY_OTHER_RUNS.test(message)) (lines[source] ??= []).push(message);
  }
  const { model_repo } = await rig.api.get(id);
  // A message may come again, with the id by which its receiver knows that.
  const messages = new Set(posts.filter(({ body }) => body.includes(id)).map(({ id, body }) => `${id} ${body}`));
  return {
    statuses: await rig.statusesOf(id),
    lines,
    engineStarts: rig.engineSaw(id, 'start').length,
    engineRequests: rig.engineSaw(id, 'request').length,
    profilerStarts: rig.engineSaw(`${id}-profile`, 'start').length,
    // A load job keeps its engine busy to the end, so its requests vary. It says 0 once, when it starts.
    loadJobs: events.filter((event) => event.type === 'progress' && event.stage === 'profile' && !event.done).length,
    downloads: rig.hub.requests.filter(({ repo, kind }) => repo === model_repo && kind === 'weights').length,
    webhooks: [...messages].map((message) => /"(submission\.\w+)"/.exec(message)?.[1]).sort(),
  };
}
