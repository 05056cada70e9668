import type { Command } from 'commander';
import { STATUS_SIGNALS, type StatusSignal } from '../../domain/submission/signals.js';
import { addSubmissionId } from '../support/arguments.js';
import { EXAMPLE_ID, waitOption, type Define } from '../support/command.js';

const SIGNAL_SUMMARIES: Record<StatusSignal, string> = {
  cancel: "Stop a pending run, or a deployed model's profile and scoring",
  deactivate: "Stop a model's engine and keep its artifact",
  redeploy: 'Deploy an inactive model again',
  teardown: "Remove a model's engine and artifact for good",
};

const SIGNAL_EXAMPLES: Partial<Record<StatusSignal, string[]>> = {
  deactivate: ['acme-judge_v1 --force'],
  redeploy: [`${EXAMPLE_ID} --wait all`],
  teardown: ['acme-judge_v1 --force'],
};

export function changeCommands(program: Command, define: Define): void {
  program.commandsGroup('Change a status:');
  for (const signal of STATUS_SIGNALS) {
    const command = define(
      signal,
      SIGNAL_SUMMARIES[signal],
      [
        EXAMPLE_ID,
        `${EXAMPLE_ID} acme-sft-0413_v1 --reason "Asked for by the data team"`,
        ...(SIGNAL_EXAMPLES[signal] ?? []),
      ],
      async () => (await import('../submission/signals.js')).signalCommand(signal),
    )
      .argument('<id...>', 'one or more submission ids', addSubmissionId)
      .option('--reason <text>', 'why, for the record');
    if (signal === 'redeploy') command.addOption(waitOption());
    if (signal === 'deactivate' || signal === 'teardown')
      command.option('--force', 'even if it is pinned, has an alias or serves another');
  }
}
