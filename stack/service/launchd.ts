import { homedir } from 'node:os';
import { join } from 'node:path';
import type { Manager, Service } from './manager.js';

const string = (text: string): string =>
  `<string>${text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;')}</string>`;
const domain = (): string => `gui/${process.getuid!()}`;
const targetOf = ({ name }: Service): string => `${domain()}/${name}`;

/** An agent, which needs no root. It has done its work once the stack is up, and must leave that running. */
export const launchd: Manager = {
  name: 'launchd',
  when: 'when you log in',
  fileOf: ({ name }, env) => join(env.HOME || homedir(), 'Library/LaunchAgents', `${name}.plist`),
  textOf: ({ name, home, slipway }) => `<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key>${string(name)}
  <key>ProgramArguments</key><array>${[...slipway, 'service', 'start'].map(string).join('')}</array>
  <key>EnvironmentVariables</key><dict><key>SLIPWAY_HOME</key>${string(home)}</dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>AbandonProcessGroup</key><true/>
  <key>ProcessType</key><string>Interactive</string>
  <key>StandardErrorPath</key>${string(join(home, 'logs/service.log'))}
</dict>
</plist>
`,

  async enable(service, file, run) {
    await this.disable(service, run);
    await run('launchctl', 'bootstrap', domain(), file);
    return {};
  },

  // It fails for one that is not loaded.
  disable: (service, run) => run('launchctl', 'bootout', targetOf(service)).catch(() => undefined),
};
