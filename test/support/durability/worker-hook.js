// Loaded into a real worker with `node --import`. Each activity asks the test before it begins and before it reports,
// and may be told to stand still there. The test's address is in CRASH_POINTS_URL.
import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { Worker } from '@temporalio/worker';

// Jobs inherit the worker's environment.
delete process.env.NODE_OPTIONS;

async function ask(message) {
  const answer = await globalThis.fetch(process.env.CRASH_POINTS_URL, {
    method: 'POST',
    body: JSON.stringify(message),
  });
  return answer.json();
}

/** Its heartbeats carry the details that the attempt began with, so that a death loses all that it added. */
async function standStill(context) {
  for (;;) {
    context.heartbeat(context.info.heartbeatDetails);
    await Promise.race([sleep(500), context.cancelled]);
  }
}

function asking(activity) {
  return async (given) => {
    const context = Context.current();
    const {
      workflowType: workflow,
      workflowExecution,
      activityType,
      activityId,
      base64TaskToken: token,
    } = context.info;
    const { workflowId, runId } = workflowExecution;
    const attempt = {
      key: `${runId}:${activityId}`,
      workflow,
      workflowId,
      activity: activityType,
      token,
      input: given,
    };
    try {
      const { wait, input = given } = await ask({ moment: 'before', attempt });
      if (wait) await standStill(context);
      const result = await activity(input);
      if ((await ask({ moment: 'after', attempt, result })).wait) await standStill(context);
      return result;
    } catch (error) {
      await ask({ moment: 'failed', attempt, result: String(error) });
      throw error;
    }
  };
}

const create = Worker.create.bind(Worker);
Worker.create = async (options) => {
  await ask({ moment: 'start', activities: Object.keys(options.activities) });
  const activities = Object.entries(options.activities).map(([name, activity]) => [name, asking(activity)]);
  return create({ ...options, activities: Object.fromEntries(activities) });
};
