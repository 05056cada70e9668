// A workflow's type is its exported name, so these never change.
export { arenaReview, battleRun } from './arena/workflows.js';
export { capacity } from './capacity/workflow.js';
export { conversion } from './checkpoint/conversion.js';
export { dryRun } from './submission/dry-run.js';
export { comparison, evaluation } from './evaluation/workflows.js';
export { follow } from './following/workflow.js';
export { profile } from './profile/workflow.js';
export { reconciler, reconcilerDryRun } from './reconciler/workflows.js';
export { rollout } from './rollout/workflow.js';
export { safety } from './safety/workflow.js';
export { submission } from './submission/workflow.js';
export { webhook } from './webhook/workflow.js';
