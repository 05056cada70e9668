import { homedir, userInfo } from 'node:os';
import { join } from 'node:path';
import { messageOf } from '../../domain/support/errors.js';
import type { Manager } from './manager.js';

/** systemd reads JSON's quotes and escapes, and expands `%` everywhere. */
const quoted = (word: string): string => JSON.stringify(word).replaceAll('%', '%%');
/** It expands `$` in a command's arguments too. */
const commandOf = ([program, ...args]: string[]): string =>
  [program!, ...args.map((arg) => arg.replaceAll('$', '$$$$'))].map(quoted).join(' ');

/** A unit of the user's own manager, which needs no root. The stack supervises itself, so the unit only starts and stops it. */
export const systemd: Manager = {
  name: 'systemd',
  when: 'when this machine starts',
  fileOf: ({ name }, env) =>
    join(env.XDG_CONFIG_HOME || join(env.HOME || homedir(), '.config'), 'systemd/user', `${name}.service`),
  textOf: ({ home, slipway }) => `[Unit]
Description=Slipway
StartLimitIntervalSec=0

[Service]
Type=oneshot
RemainAfterExit=yes
Environment=${quoted(`SLIPWAY_HOME=${home}`)}
ExecStart=${commandOf([...slipway, 'service', 'start'])}
ExecStop=${commandOf([...slipway, 'down'])}
# Its database or the network may not be up yet.
Restart=on-failure
RestartSec=10
# An engine that runs out of memory must not take the rest with it.
OOMPolicy=continue

[Install]
WantedBy=default.target
`,

  async enable({ name }, _file, run) {
    const { username } = userInfo();
    // First, since it starts the user's manager where none is running.
    const warning = await run('loginctl', 'enable-linger', username).then(
      () => undefined,
      (error: unknown) =>
        `It starts only once you log in, and stops when you log out, until someone runs \`sudo loginctl enable-linger ${username}\`. ${messageOf(error)}`,
    );
    await run('systemctl', '--user', 'daemon-reload');
    await run('systemctl', '--user', 'enable', '--now', `${name}.service`);
    return { warning };
  },

  disable: ({ name }, run) => run('systemctl', '--user', 'disable', `${name}.service`),
};
