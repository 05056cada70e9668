// A workflow's type is its exported name, so these never change.
export { arenaReview, battleRun } from './arena.js';
export { capacity } from './capacity.js';
export { conversion } from './conversion.js';
export { dryRun } from './dry-run.js';
export { profile } from './profile.js';
export { reconciler, reconcilerDryRun } from './reconciler.js';
export { safety } from './safety.js';
export { submission } from './submission.js';
export { webhook } from './webhook.js';
