import { keysCommand } from './access/keys.js';
import { openCommand } from './access/open.js';
import { battlesCommand } from './arena/battles.js';
import { leaderboardCommand } from './arena/leaderboard.js';
import { pauseCommand, resumeCommand, reviewCommand } from './arena/review.js';
import { capacityCommand } from './capacity/capacity.js';
import { scaleCommand } from './capacity/scale.js';
import { convertCommand } from './checkpoint/convert.js';
import { completeCommand, completionCommand } from './completion/completion.js';
import { compareCommand } from './evaluation/compare.js';
import { comparisonsCommand } from './evaluation/comparisons.js';
import { evaluateCommand } from './evaluation/evaluate.js';
import { examplesCommand } from './evaluation/examples.js';
import { followCommand } from './following/follow.js';
import { unfollowCommand } from './following/unfollow.js';
import { aliasCommand } from './inference/alias.js';
import { chatCommand } from './inference/chat.js';
import { pinCommand, unpinCommand } from './inference/pin.js';
import { predictCommand } from './inference/predict.js';
import { profileCommand } from './profile/profile.js';
import { rolloutCommand, rolloutsCommand } from './rollout/rollout.js';
import { wakeCommand } from './sleep/wake.js';
import { repliesCommand } from './safety/replies.js';
import { scoreCommand } from './safety/score.js';
import { doctorCommand } from './stack/doctor.js';
import { quickstartCommand } from './stack/quickstart.js';
import { serverCommand, workerCommand } from './stack/roles.js';
import { serviceCommand } from './stack/service.js';
import { downCommand, upCommand } from './stack/up.js';
import { deleteCommand } from './submission/delete.js';
import { listCommand } from './submission/list.js';
import { logsCommand } from './submission/logs.js';
import { resubmitCommand } from './submission/resubmit.js';
import {
  cancelCommand,
  deactivateCommand,
  redeployCommand,
  sleepCommand,
  teardownCommand,
} from './submission/signals.js';
import { statusCommand } from './submission/status.js';
import { submitCommand } from './submission/submit.js';
import { watchCommand } from './submission/watch.js';
import type { Definition } from './support/command.js';
import { uploadsCommand } from './upload/uploads.js';
import { usageCommand } from './usage/usage.js';

/**
 * Every command, under its heading in the help. These files are all loaded at every start, even for a shell's
 * completion, so their handlers load views and libraries with `await import`.
 */
export const COMMAND_GROUPS: Record<string, Definition[]> = {
  'Run a model': [quickstartCommand, submitCommand, resubmitCommand, followCommand, unfollowCommand],
  Choose: [compareCommand, evaluateCommand, examplesCommand, comparisonsCommand],
  Serve: [
    chatCommand,
    predictCommand,
    aliasCommand,
    rolloutCommand,
    rolloutsCommand,
    pinCommand,
    unpinCommand,
    sleepCommand,
    wakeCommand,
  ],
  'Measure a deployed model': [profileCommand, scoreCommand, repliesCommand],
  Rank: [leaderboardCommand, battlesCommand, reviewCommand, pauseCommand, resumeCommand],
  Look: [openCommand, listCommand, statusCommand, watchCommand, logsCommand, capacityCommand],
  'Change a status': [cancelCommand, deactivateCommand, redeployCommand, teardownCommand, deleteCommand],
  Operate: [
    scaleCommand,
    upCommand,
    downCommand,
    serviceCommand,
    doctorCommand,
    keysCommand,
    usageCommand,
    uploadsCommand,
    convertCommand,
    workerCommand,
    serverCommand,
    completionCommand,
    completeCommand,
  ],
};
