import { localConnection } from '../../stack/connection.js';
import { diagnose, type Check } from '../../stack/doctor.js';
import type { Context } from '../context.js';
import { EXIT, explain, type ExitCode } from '../exit.js';
import { oneLine, printable, table } from '../view/text.js';

export async function doctor(context: Context): Promise<ExitCode> {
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
  const { env } = context.host;
  if (!env.SLIPWAY_URL && !localConnection(env)) return [];
  const check = (status: Check['status'], detail: string): Check[] => [{ name: 'service', status, detail }];
  try {
    const { version, temporal } = await (await context.connect()).serviceStatus();
    if (!temporal.reachable) return check('fail', 'The server answers, but it cannot reach Temporal.');
    if (temporal.workers === null) return check('warn', 'Temporal is reachable, but did not say which workers poll.');
    if (temporal.workers === 0) return check('fail', 'No worker is polling Temporal, so no run can go on.');
    const workers = temporal.workers === 1 ? '1 worker is' : `${temporal.workers} workers are`;
    return check('ok', `Version ${version} answers, Temporal is reachable, and ${workers} polling.`);
  } catch (error) {
    return check('fail', explain(error, env).message);
  }
}
