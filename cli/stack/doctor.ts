import { ApiError, type SlipwayClient } from '../../client/api.js';
import type { Check } from '../../stack/doctor.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { EXIT, explain, type ExitCode } from '../support/exit.js';
import { oneLine, printable, table } from '../support/view/text.js';

export const doctorCommand: CommandDefinition = {
  name: 'doctor',
  summary: 'Check what is installed, reachable and wrong',
  examples: ['', '--json | jq .tools'],
  handler: doctor,
};

async function doctor(context: Context): Promise<ExitCode> {
  const { diagnose } = await import('../../stack/doctor.js');
  const { config, host, terminal } = context;
  const [local, service] = await Promise.all([diagnose({ config, env: host.env }), checkService(context)]);
  const report = {
    ...local,
    ok: local.ok && service.every((check) => check.status !== 'fail'),
    checks: [...local.checks, ...service],
  };
  terminal.result(report, ({ green, yellow, red }) => {
    const marks = { ok: green('✓'), warn: yellow('!'), fail: red('✗') };
    return table(
      report.checks.map(({ status, name, detail }) => [`${marks[status]} ${oneLine(name)}`, printable(detail)]),
    );
  });
  return report.ok ? EXIT.done : EXIT.failed;
}

async function checkService(context: Context): Promise<Check[]> {
  const { localConnection } = await import('../../stack/connection.js');
  const { env } = context.host;
  if (!env.SLIPWAY_URL && !localConnection(env)) return [];
  const check = (status: Check['status'], detail: string): Check[] => [{ name: 'service', status, detail }];
  try {
    const client = await context.connect();
    const { version, temporal } = await client.serviceStatus();
    if (!temporal.reachable) return check('fail', 'The server answers, but it cannot reach Temporal.');
    if (temporal.workers === null) return check('warn', 'Temporal is reachable, but did not say which workers poll.');
    if (temporal.workers === 0) return check('fail', 'No worker is polling Temporal, so no run can go on.');
    const workers = temporal.workers === 1 ? '1 worker is' : `${temporal.workers} workers are`;
    return [
      ...check('ok', `Version ${version} answers, Temporal is reachable, and ${workers} polling.`),
      ...(await checkReconciler(context, client)),
    ];
  } catch (error) {
    return check('fail', explain(error, env).message);
  }
}

async function checkReconciler({ host, slipway }: Context, client: SlipwayClient): Promise<Check[]> {
  const name = 'reconciler';
  try {
    const { would_do, held_back, notes, paused } = await client.reconcilerPlan();
    const lines = [
      ...(paused
        ? [`Paused by ${paused.actor}, until \`${slipway} resume\`${paused.reason ? `: ${paused.reason}` : '.'}`]
        : []),
      ...would_do.map((what) => `It will ${what}.`),
      ...held_back.map((what) => `Held back: ${what}.`),
      ...notes,
    ];
    if (lines.length > 0) return [{ name, status: 'warn', detail: lines.join('\n') }];
    return [{ name, status: 'ok', detail: 'The records agree with the world, so it has nothing to do.' }];
  } catch (error) {
    if (error instanceof ApiError && error.status === 403) return [];
    return [{ name, status: 'fail', detail: explain(error, host.env).message }];
  }
}
