import { NO_ENGINE } from '../../domain/submission/stored.js';
import { submissionOfHolder } from '../../domain/support/temporal-names.js';
import { isWorkload, removeHeld } from '../submission/clean-up.js';
import { keyOf, type Survey } from './survey.js';

/** Each deployed model against its engine. Only the model's own workflow starts one, and it refuses once it is leaving. */
export async function compareEngines({ services, holds, workloads, open, stateOf, actions }: Survey): Promise<void> {
  const { records, runtime, temporal } = services;
  const held = new Map(holds.filter(({ kind }) => kind === 'service').map((hold) => [hold.name, hold]));
  const waits = new Map((await records.obstacles.all()).map(({ name, waits_for }) => [name, waits_for]));

  for (const { id, status, phase, health, sleep, service_name: name } of open.values()) {
    if (status !== 'deployed' || sleep !== null) continue;
    const service = held.get(name);
    const seen = service && (await runtime.observe(service));
    const hasWorkflow = (await stateOf(id)) === 'running';
    if (!service || seen?.state !== 'running' || health === 'unhealthy') {
      // A repair replaces whatever else has the name.
      const replaces = workloads.some((each) => each.name === name && each.lease !== service?.lease);
      // The repair would say so itself, but may be a long time coming.
      if (health === 'healthy' && (replaces || !hasWorkflow)) {
        const run = (): Promise<void> => records.phases.save({ submission_id: id, phase }, NO_ENGINE, []);
        actions.push({ what: `record that ${id} has no engine`, about: id, run });
      }
      if (!hasWorkflow || !(await temporal.isIdle(id))) continue;
      const run = (): Promise<boolean> => temporal.askFor('repair', id);
      actions.push({ what: `ask for a repair of ${id}`, about: id, holdReason: replaces ? 'records' : undefined, run });
    } else if (seen.obstacle?.waits_for !== waits.get(name)) {
      const run = (): Promise<void> => records.obstacles.set(service, 'deploy', seen.obstacle?.waits_for);
      actions.push({ what: `say what the replicas of ${id} wait for`, about: id, run });
    }
  }
}

/** Jobs that outlived their workflow, and workloads that nothing holds. */
export async function compareWorkloads(found: Survey): Promise<void> {
  const { services, holds, workloads, open, stateOf, actions, inconsistencies } = found;
  for (const hold of holds.filter(({ kind }) => kind === 'job')) {
    const state = await stateOf(hold.holder);
    if (state === 'running') continue;
    // A run that is started again from its record re-attaches to it.
    if (state === 'missing' && open.has(submissionOfHolder(hold.holder))) continue;
    const holdReason = state === 'missing' ? 'orphan' : undefined;
    actions.push({
      what: `remove the job ${hold.name}`,
      holdReason,
      reclaims: 'job',
      run: () => removeHeld(services, hold),
    });
  }

  const held = new Set(holds.filter(isWorkload).map(keyOf));
  for (const workload of workloads.filter((each) => !held.has(keyOf(each)))) {
    // A workload is held before it is created, and is revoked before its hold is released.
    if (!(await services.records.revocations.isRevoked(workload))) {
      inconsistencies.push({
        key: `workload ${keyOf(workload)}`,
        what: `the records have never held ${workload.name}`,
      });
    }
    // The workflow of an inactive or sleeping model would never look for it.
    const { status, sleep } = open.get(workload.owner) ?? {};
    if (status !== 'inactive' && sleep !== 'asleep' && (await stateOf(workload.owner)) === 'running') continue;
    const run = (): Promise<void> => services.runtime.remove(workload);
    actions.push({ what: `remove the orphan ${workload.name}`, holdReason: 'orphan', reclaims: 'orphan', run });
  }
}
