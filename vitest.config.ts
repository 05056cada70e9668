import { defineConfig, type TestProjectInlineConfiguration } from 'vitest/config';

const TAGS = [{ name: 'extended', description: 'Left out of CI, which must stay under 45 minutes' }];

/** A file named `*.SUITE.test.ts` belongs to that suite. The limits are generous, and only end a test that hangs. */
function suite(name: string, seconds: number, more: TestProjectInlineConfiguration['test'] = {}) {
  const limits = { testTimeout: seconds * 1000, hookTimeout: seconds * 1000 };
  return { test: { name, include: [`test/**/*.${name}.test.ts`], tags: TAGS, ...limits, ...more } };
}

const BESIDE_CLUSTER = {
  globalSetup: 'test/cluster/support/setup.ts',
  // The files share one node, its GPU and its API server.
  fileParallelism: false,
  sequence: { groupOrder: 1 },
};

export default defineConfig({
  test: {
    // Most files spend half their time waiting for other processes.
    maxWorkers: 3,
    tags: TAGS,
    projects: [
      suite('quick', 120, { include: ['test/**/*.test.ts'], exclude: ['test/**/*.*.test.ts'] }),
      suite('integration', 120),
      suite('durability', 120),
      suite('browser', 120, { hookTimeout: 600_000 }),
      suite('services', 300),
      suite('python', 900),
      suite('package', 900),
      suite('real', 900),
      // Each file keeps several engines, of over a gigabyte each.
      suite('vllm', 3600, { fileParallelism: false, sequence: { groupOrder: 2 } }),
      suite('gpu', 900),
      suite('cluster', 600, BESIDE_CLUSTER),
      suite('kserve', 600, BESIDE_CLUSTER),
    ],
  },
});
