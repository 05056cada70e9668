import type { Readable, Writable } from 'node:stream';
import type { SlipwayClient } from '../../client/api.js';
import type { Terminal } from './view/terminal.js';

export type OutputStream = Writable & { isTTY?: boolean; columns?: number };

/** What the command takes from the process that it runs in. */
export interface Host {
  stdin: Readable & { isTTY?: boolean };
  stdout: OutputStream;
  stderr: OutputStream;
  env: NodeJS.ProcessEnv;
  cwd: string;
  version: string;
  /** From this call on, Ctrl-C aborts the returned signal instead of ending the process. */
  catchInterrupt(): AbortSignal;
}

/** With `start`, the local stack is started if it is down. */
export type Connect = (context: Context, options?: { start?: boolean }) => Promise<SlipwayClient>;

export interface Context {
  host: Host;
  terminal: Terminal;
  /** The absolute path given to `--config`. */
  config: string | undefined;
  /** How this user runs the command, for hints: `slipway`, or `npx slipway` in a clone or a project that has it. */
  slipway: string;
  connect(options?: { start?: boolean }): Promise<SlipwayClient>;
}
