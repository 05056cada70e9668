import { execFileSync } from 'node:child_process';
import { chromium, type Browser } from 'playwright-core';
import { onPath } from '../../adapters/tools/locate.js';

const QUIET = ['--disable-quic', '--disable-background-networking', '--disable-component-update', '--disable-sync'];

/** `CHROMIUM`, or the one on PATH. Root on Debian gets it installed. */
export function launchChromium(): Promise<Browser> {
  const executablePath = find() ?? install();
  return chromium.launch({ executablePath, args: ['--disable-gpu', ...QUIET] });
}

function find(): string | undefined {
  const names = ['chromium', 'chromium-browser', 'google-chrome'];
  return process.env.CHROMIUM ?? names.flatMap((name) => onPath(name, process.env))[0];
}

function install(): string {
  if (process.getuid?.() !== 0 || onPath('apt-get', process.env).length === 0) {
    throw new Error('There is no Chromium on PATH. Install it, or set CHROMIUM to its path.');
  }
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  execFileSync('apt-get', ['update', '-qq'], { env });
  execFileSync('apt-get', ['install', '-qq', '-y', '--no-install-recommends', 'chromium', 'fonts-liberation'], { env });
  return find()!;
}
