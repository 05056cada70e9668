import { execFileSync } from 'node:child_process';

/** Live processes whose command line holds `text`, by the system's own account and not Slipway's. */
export function processesWith(text: string) {
  return execFileSync('ps', ['-axww', '-o', 'pid=,state=,args='], { encoding: 'utf8' })
    .split('\n')
    .map((line) => /^\s*(\d+)\s+(\S+)\s+(.*)$/.exec(line))
    .filter((match) => match && !match[2]!.startsWith('Z') && match[3]!.includes(text))
    .map((match) => ({ pid: Number(match![1]), args: match![3]! }));
}
