import { spawn, type SpawnOptions } from 'node:child_process';
import { text } from 'node:stream/consumers';

/** Types each line, tabs and all, into a real interactive bash with Slipway's completion, and gives what it became. */
export async function typeInBash(lines: string[], options: SpawnOptions) {
  const env = { ...options.env, HISTFILE: '/dev/null', INPUTRC: '/dev/null', TERM: 'dumb' };
  // In a session of its own, or it would take over the terminal that the tests run in.
  const bash = spawn('bash', ['--norc', '--noprofile', '-i'], {
    ...options,
    env,
    detached: true,
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  const show = `bind -x '"\\C-t": echo "$READLINE_LINE"; READLINE_LINE='`;
  bash.stdin.end(`eval "$(slipway completion bash)"\n${show}\n${lines.map((line) => `${line}\x14`).join('')}exit\n`);
  return (await text(bash.stdout)).split('\n').slice(0, -1);
}
