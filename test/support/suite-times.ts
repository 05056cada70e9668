import type { Reporter, TestModule } from 'vitest/node';

/** Suites that share a pool have no wall time of their own, so this prints the sum of each one's files. */
export default class SuiteTimes implements Reporter {
  onTestRunEnd(files: readonly TestModule[]) {
    const seconds = new Map<string, number>();
    for (const file of files) {
      const { collectDuration, duration } = file.diagnostic();
      seconds.set(file.project.name, (seconds.get(file.project.name) ?? 0) + (collectDuration + duration) / 1000);
    }
    for (const [suite, sum] of seconds) console.log(`The files of ${suite} took ${Math.round(sum)} s in all.`);
  }
}
