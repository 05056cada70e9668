import { availableParallelism, cpus } from 'node:os';
import { closestTo } from '../domain/parsing/validate.js';
import { arena } from './arena/index.js';
import { webConsole } from './console/index.js';
import { adapter } from './convert/adapter.js';
import { convert } from './convert/index.js';
import { evaluation } from './evaluation/index.js';
import { example } from './example.js';
import { report, type Figure } from './figures.js';
import { gateway } from './gateway/index.js';
import { judges } from './judges/index.js';
import { latencyRule } from './latency-rule.js';
import { load } from './load/index.js';
import { pipeline } from './pipeline.js';
import { quantize } from './quantize/index.js';
import { rolloutRule } from './rollout-rule.js';
import { sleeping } from './sleep/index.js';
import { scale } from './scale/index.js';
import { serve } from './serve/index.js';

const SUITES: Record<string, () => AsyncGenerator<Figure> | Generator<Figure>> = {
  pipeline,
  scale,
  convert,
  quantize,
  adapter,
  serve,
  load,
  gateway,
  evaluation,
  arena,
  console: webConsole,
  'latency-rule': latencyRule,
  'rollout-rule': rolloutRule,
  sleep: sleeping,
  example,
  judges,
  // Its support files load only beside a test cluster.
  cluster: async function* () {
    yield* (await import('./cluster.js')).cluster();
  },
};

const names =
  process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SUITES).filter((name) => name !== 'cluster');
console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, ${process.platform}, Node ${process.version}`);
for (const name of names) {
  const suite = SUITES[name];
  if (!suite) {
    const known = Object.keys(SUITES);
    console.error(`There is no suite ${name}. Try ${closestTo(name, known) ?? known.join(' or ')}.`);
    process.exit(2);
  }
  console.log(`\n${name}`);
  for await (const figure of suite()) if (!report(figure)) process.exitCode = 1;
}
