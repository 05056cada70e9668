import { Buffer } from 'node:buffer';
import { createHash } from 'node:crypto';
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { readJson, ROOT, say } from './project.js';

const DIST = join(ROOT, 'dist');
const STAMP = join(DIST, '.built-from');
const BUNDLE = join(DIST, 'workflow-bundle.js');
const COMMAND = join(DIST, 'cli/main.js');

/** Every file that this process has built, changed or not. */
const outputs = new Set();

export function hasBuild() {
  return [STAMP, BUNDLE, COMMAND].every(existsSync);
}

export function isBuildStale() {
  return !hasBuild() || readFileSync(STAMP, 'utf8') !== hashOfSource();
}

/**
 * Compiles the source into dist/ and bundles the workflows. Running the code needs no type check, which is the slow part.
 * @param {{ checkTypes: boolean, declaration?: boolean }} options
 */
export async function build({ checkTypes, declaration = checkTypes }) {
  say('Building');
  const source = hashOfSource();
  await compile('tsconfig.json', { noCheck: !checkTypes, declaration });
  chmodSync(COMMAND, 0o755);
  copyPython();
  await Promise.all([bundleWorkflows(), bundleConsole()]);
  writeIfChanged(STAMP, source);
}

/** After `build`: removes what earlier builds made of source that has since gone. The benchmarks' files stay. */
export function removeStaleFiles() {
  for (const name of readdirSync(DIST, { recursive: true, encoding: 'utf8' })) {
    const path = join(DIST, name);
    if (!/^(\.|bench\/|test\/)/.test(name) && !outputs.has(path) && statSync(path).isFile()) rmSync(path);
  }
}

export function buildBench() {
  return compile('tsconfig.bench.json', {});
}

/**
 * @param {string} project
 * @param {import('typescript').CompilerOptions} overrides
 */
async function compile(project, overrides) {
  const { default: ts } = await import('typescript');
  const { options, fileNames, errors } = ts.parseJsonConfigFileContent(readJson(project), ts.sys, ROOT, overrides);
  const program = ts.createProgram({ rootNames: fileNames, options, configFileParsingDiagnostics: errors });
  const { diagnostics } = program.emit(undefined, writeIfChanged);
  const faults = [...ts.getPreEmitDiagnostics(program), ...diagnostics];
  if (faults.length === 0) return;
  const host = { getCurrentDirectory: () => ROOT, getCanonicalFileName: String, getNewLine: () => '\n' };
  throw new Error(`${ts.formatDiagnostics(faults, host)}The build failed.`);
}

/** Each program lies beside the module that runs it, as it does in the source. */
function copyPython() {
  for (const path of sourceFiles().filter((path) => path.endsWith('.py'))) {
    writeIfChanged(join(DIST, path), readFileSync(join(ROOT, path)));
  }
}

/** Done here so that no worker has to run webpack as it starts. */
async function bundleWorkflows() {
  const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
  const { code } = await bundleWorkflowCode({
    workflowsPath: join(ROOT, 'dist/workflows/index.js'),
    workflowInterceptorModules: [join(ROOT, 'dist/workflows/support/interceptors.js')],
    logger: new DefaultLogger('WARN', ({ message }) => say(message)),
  });
  writeIfChanged(BUNDLE, code.replace(/(?<=\/\/# sourceMappingURL=data:[^,]*,)[\w+/=]+$/, withoutRoot));
}

/**
 * The bundle is shipped, and its source map would name the folder that it was built in.
 * @param {string} map in base64
 */
function withoutRoot(map) {
  return Buffer.from(Buffer.from(map, 'base64').toString().replaceAll(ROOT, '')).toString('base64');
}

/** One script and one style sheet, each also gzipped. */
export async function bundleConsole() {
  const { build } = await import('esbuild');
  const outdir = join(ROOT, 'dist/web');
  const entryPoints = [join(ROOT, 'web/main.tsx')];
  const { outputFiles } = await build({
    entryPoints,
    outdir,
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2022',
    write: false,
  });
  for (const { path, text } of outputFiles) {
    writeIfChanged(path, text);
    writeIfChanged(`${path}.gz`, gzipSync(text, { level: 9 }));
  }
  for (const file of ['index.html', 'icon.svg'])
    writeIfChanged(join(outdir, file), readFileSync(join(ROOT, 'web', file)));
}

/**
 * A stack may be running from dist/, and must never read half a file.
 * @param {string} path
 * @param {string | Buffer} text
 */
function writeIfChanged(path, text) {
  outputs.add(path);
  if (existsSync(path) && readFileSync(path).equals(Buffer.from(text))) return;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.${process.pid}`, text, { mode: path === COMMAND ? 0o755 : 0o644 });
  renameSync(`${path}.${process.pid}`, path);
}

function sourceFiles() {
  /** @type {string[]} */
  const folders = [...readJson('tsconfig.json').include, 'web'];
  return folders
    .filter((folder) => existsSync(join(ROOT, folder)))
    .flatMap((folder) =>
      readdirSync(join(ROOT, folder), { recursive: true, encoding: 'utf8' }).map((name) => join(folder, name)),
    )
    .filter((path) => /\/[^./][^/]*\.(tsx?|py|json|css|html|svg)$/.test(path));
}

function hashOfSource() {
  const hash = createHash('sha256');
  for (const path of ['package-lock.json', 'tsconfig.json', 'scripts/compile.js', ...sourceFiles().sort()]) {
    hash.update(`${path}\0`).update(readFileSync(join(ROOT, path)));
  }
  return hash.digest('hex');
}
