import { defineConfig } from 'vitest/config';

// Generous limits: tests wait for conditions, and a limit only ends one that hangs.
const limits = { testTimeout: 120_000, hookTimeout: 120_000 };

export default defineConfig({
  test: {
    // Most files spend half their time waiting for other processes.
    maxWorkers: 3,
    projects: [
      {
        test: {
          name: 'offline',
          include: ['test/**/*.test.ts'],
          exclude: [
            'test/real/**',
            'test/python/**',
            'test/services/**',
            'test/browser/**',
            'test/cluster/**',
            'test/durability/**',
            'test/chaos/**',
            'test/package/**',
          ],
          ...limits,
        },
      },
      { test: { name: 'durability', include: ['test/{durability,chaos}/**/*.test.ts'], ...limits } },
      { test: { name: 'browser', include: ['test/browser/**/*.test.ts'], ...limits, hookTimeout: 600_000 } },
      { test: { name: 'python', include: ['test/python/**/*.test.ts'], testTimeout: 900_000, hookTimeout: 900_000 } },
      { test: { name: 'package', include: ['test/package/**/*.test.ts'], testTimeout: 900_000, hookTimeout: 900_000 } },
      { test: { name: 'real', include: ['test/real/**/*.test.ts'], testTimeout: 900_000, hookTimeout: 900_000 } },
      {
        test: { name: 'services', include: ['test/services/**/*.test.ts'], testTimeout: 300_000, hookTimeout: 300_000 },
      },
      {
        test: {
          name: 'cluster',
          include: ['test/cluster/**/*.test.ts'],
          globalSetup: 'test/cluster/support/setup.ts',
          // The files share one node, its GPU and its API server.
          fileParallelism: false,
          sequence: { groupOrder: 1 },
          testTimeout: 600_000,
          hookTimeout: 600_000,
        },
      },
    ],
  },
});
