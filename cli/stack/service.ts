import type { ParentDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { oneLine } from '../support/view/text.js';

export const serviceCommand: ParentDefinition = {
  name: 'service',
  summary: 'Have systemd or launchd start the local stack after a reboot',
  examples: ['install', 'uninstall'],
  subcommands: [
    {
      name: 'install',
      summary: "Start the stack now and after each reboot, with this shell's variables",
      examples: [''],
      handler: install,
    },
    { name: 'uninstall', summary: 'Stop doing so. The stack runs on', examples: [''], handler: uninstall },
    { name: 'start', summary: 'Start the stack as the service does', examples: [''], hidden: true, handler: start },
  ],
};

async function install({ config, host: { env }, terminal, slipway }: Context): Promise<void> {
  const { installService } = await import('../../stack/service/index.js');
  const installed = await installService({ config, env, onLine: (line) => terminal.note(line) });
  const { manager, name, file, when, variables, variables_file, warning } = installed;
  if (warning) terminal.warn(warning);
  terminal.result(installed, () =>
    [
      `Slipway is up, and ${manager} starts it ${warning ? 'when you log in' : when}, as ${name} (${file}).`,
      `It keeps ${variables.join(', ')} in ${variables_file}, which only you can read.`,
      `Run \`${slipway} service install\` again after you change one of those, or move Slipway or Node.`,
    ]
      .map(oneLine)
      .join('\n'),
  );
}

async function uninstall({ host, terminal, slipway }: Context): Promise<void> {
  const { uninstallService } = await import('../../stack/service/index.js');
  const outcome = await uninstallService(host.env);
  terminal.result(outcome, () =>
    outcome.was_installed
      ? `Slipway no longer starts by itself. \`${slipway} down\` stops it now.`
      : 'This home has no service.',
  );
}

async function start({ host: { env }, terminal }: Context): Promise<void> {
  const { startService } = await import('../../stack/service/index.js');
  const { url } = await startService({ env, onLine: (line) => terminal.note(line) });
  terminal.result({ url }, () => `Slipway is up at ${url}.`);
}
