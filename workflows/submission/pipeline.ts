import { patched } from '@temporalio/workflow';
import type { Phase, SubmissionState, Verdict } from '../../domain/submission/run.js';
import { activities } from '../support/activities.js';
import { show } from '../support/display.js';

/** The stages, in order. It stops at the first verdict against, and leaves the clean-up to its caller. */
export async function runPipeline(state: SubmissionState, lease: string): Promise<Verdict<{ reason: string }>> {
  const at = phaseOf(state);
  const stage = (label: string): ReturnType<typeof activities> => {
    show(state, label);
    return activities(label);
  };

  // A redeploy keeps the revision that was pinned the first time.
  if (state.phase === 0) {
    const inspected = await stage('Inspect the checkpoint').inspect(at);
    if (!inspected.ok) return inspected;
  }
  const converted = await stage('Convert and store the weights').convert(at);
  if (!converted.ok) return converted;

  await stage("Render the service's manifest").template(at);

  const admitted = await stage('Wait for capacity').awaitSlot(at);
  if (!admitted.ok) return admitted;

  const deployed = await stage('Start the engine and wait for a reply').deploy({ ...at, lease });
  if (!deployed.ok) return deployed;

  const verified = await stage('Compare the engine with the checkpoint').verify({ ...at, lease });
  if (!verified.ok) return verified;

  // No user waits for a judge's answer.
  if (state.gate.judge && patched('judges-skip-latency-check')) return { ok: true, reason: 'It is ready to judge' };
  if (state.gate.trial_for) return { ok: true, reason: `It is a trial for ${state.gate.trial_for}` };

  for (let round = 1; ; round++) {
    const measured = await stage(`Latency check, round ${round}`).latencyRound({ ...at, lease, round });
    if (!measured.ok) return measured;
    if (measured.passed === true) return { ok: true, reason: measured.reason };
    if (measured.passed === false) return { ok: false, reason: `Latency check failed: ${measured.reason}` };
  }
}

export function phaseOf({ submission_id, phase }: Phase): Phase {
  return { submission_id, phase };
}
