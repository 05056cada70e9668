// A workflow's type is its exported name, so these never change.
export { conversion } from './conversion.js';
export { dryRun } from './dry-run.js';
export { reconciler } from './reconciler.js';
export { submission } from './submission.js';
