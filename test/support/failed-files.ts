import { writeFileSync } from 'node:fs';
import type { Reporter, TestModule } from 'vitest/node';

/** Lists the files that failed in `$FAILED_FILES`, for test/all.js. An error outside the tests has no file to blame. */
export default class FailedFiles implements Reporter {
  onTestRunEnd(files: readonly TestModule[], errors: readonly unknown[]) {
    const failed = errors.length > 0 ? [] : files.filter((file) => !file.ok()).map(({ moduleId }) => moduleId);
    writeFileSync(process.env.FAILED_FILES!, JSON.stringify(failed));
  }
}
