import type { Attempt } from '../support/attempt.js';
import { leaveProcessor } from './clean-up.js';
import { info } from '../support/log-lines.js';
import { bringUpOrReconvert } from '../checkpoint/reconvert.js';
import type { ServicePhase } from '../workload/service.js';
import type { Services } from '../support/services.js';

export async function deploy(services: Services, at: ServicePhase, attempt: Attempt): Promise<object> {
  const { phases } = services.records;
  const submission = await phases.beginStage(at, 'deploy');
  // A run that was started again from its record may have a turn from a later stage, and would wait for itself.
  await leaveProcessor(services, submission.id);
  const name = submission.service_name;
  await phases.log(at, info('deploy', 'starting', `Starting ${submission.engine} as ${name}`));
  await bringUpOrReconvert(services, submission, at, attempt);
  await phases.endStage(at, 'deploy', 'done', {}, [info('deploy', 'ready', `${name} has answered a request`)]);
  return {};
}
