// Which of our folders may import which. Each may also import itself and domain/, and nothing else of ours.
const MAY_IMPORT = {
  domain: [],
  adapters: [],
  client: ['workflows/'],
  web: ['client/api\\.ts$'],
  cli: ['client/api\\.ts$', 'stack/', '(worker|server)/main\\.ts$', 'jobs/[^/]+/(main|index|standalone)\\.ts$'],
  server: ['client/temporal', 'application/', 'inference/', 'adapters/'],
  activities: ['client/temporal', 'application/', 'inference/', 'adapters/'],
  worker: ['activities/', 'application/', 'adapters/', 'client/temporal'],
  workflows: ['activities/'],
  jobs: ['application/checkpoint/', 'inference/', 'adapters/(?!records/)'],
  inference: ['application/', 'adapters/'],
  application: ['adapters/'],
  stack: ['adapters/'],
};

const SOURCE = `^(${Object.keys(MAY_IMPORT).join('|')})/`;
const OUTSIDE = ['core', 'npm', 'npm-dev', 'npm-optional', 'npm-peer', 'npm-no-pkg', 'npm-unknown'];

const rule = (name, comment, from, to) => ({ name, comment, severity: 'error', from: { path: from }, to });

module.exports = {
  forbidden: [
    ...Object.entries(MAY_IMPORT).map(([folder, others]) =>
      rule(`${folder}-imports`, 'See the table in .dependency-cruiser.cjs.', `^${folder}/`, {
        pathNot: [`${folder}/`, 'domain/', ...others].map((path) => `^${path}`),
        dependencyTypesNot: OUTSIDE,
        couldNotResolve: false,
      }),
    ),
    rule('cli-loads-roles-lazily', 'Every command would pay for loading them.', '^cli/', {
      path: '^(worker|server|jobs)/',
      dependencyTypesNot: ['dynamic-import', 'type-only'],
    }),
    rule('workflows-take-only-types', 'Activities cannot run in the workflow sandbox.', '^workflows/', {
      path: '^activities/',
      dependencyTypesNot: ['type-only'],
    }),
    rule('client-takes-only-types', 'Workflow code runs only in the sandbox.', '^client/temporal', {
      path: '^workflows/',
      dependencyTypesNot: ['type-only'],
    }),
    rule('http-client-knows-no-temporal', 'It also runs in browsers.', '^client/(?!temporal)', {
      path: '^(workflows/|client/temporal|node_modules/@temporalio/)',
    }),
    rule('no-io', 'Domain rules and workflows are pure.', '^(domain|workflows)/', {
      dependencyTypes: ['core'],
      pathNot: '^(node:)?(assert|buffer|crypto|path|url|util)(/|$)',
    }),
    rule('no-cycles', 'Cycles of types alone are harmless.', SOURCE, {
      circular: true,
      viaOnly: { dependencyTypesNot: ['type-only'] },
    }),
    rule(
      'declared-dependencies',
      "The product runs without development packages. The console's are bundled.",
      `^(?!web/)${SOURCE.slice(1)}`,
      {
        dependencyTypes: ['npm-dev', 'npm-no-pkg', 'npm-unknown'],
        dependencyTypesNot: ['type-only'],
      },
    ),
    rule('resolvable', 'This import leads nowhere.', SOURCE, { couldNotResolve: true }),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    exclude: { path: '^dist/' },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'require', 'node', 'default'] },
  },
};
