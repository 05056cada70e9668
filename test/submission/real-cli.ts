import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

/** Runs the built command with the local stack of `home`, and returns the JSON that it prints. */
export function slipwayIn(home: string) {
  const { SLIPWAY_URL: _url, SLIPWAY_API_KEY: _key, ...env } = process.env;
  return async (...args: string[]) => {
    const options = { env: { ...env, SLIPWAY_HOME: home } };
    const { stdout } = await promisify(execFile)(process.execPath, ['dist/cli/main.js', ...args, '--json'], options);
    return JSON.parse(stdout);
  };
}
