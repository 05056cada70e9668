import type { Command } from 'commander';
import type { SlipwayClient, Status, SubmissionRecord } from '../../client/api.js';
import { Refusal } from '../../domain/support/errors.js';
import { addSubmissionId } from '../support/arguments.js';
import { confirm } from '../support/confirm.js';
import type { Context } from '../support/context.js';
import { labelFilter, statusFilter } from '../support/flags.js';
import { counted, labelList, oneLine, table } from '../support/view/text.js';

export interface SelectionOptions {
  label?: Record<string, string>;
  status?: Status[];
  yes?: boolean;
  dryRun?: boolean;
}

/** What a command does to the submissions that it selects. */
export interface Deed {
  /** Such as "tear down". */
  verb: string;
  appliesTo: (record: SubmissionRecord) => boolean;
  /** Why the user must agree first, if they must. */
  warning?: string;
  /** It removes what it matched, so a second run rightly finds nothing. */
  removesMatches?: boolean;
}

export function selectionFlags(command: Command): Command {
  return command
    .argument('[id...]', 'submission ids; or select with --label and --status', addSubmissionId)
    .addOption(labelFilter())
    .addOption(statusFilter())
    .option('--dry-run', 'show what --label and --status select, and do nothing')
    .option('-y, --yes', 'do not ask before acting on what --label and --status select');
}

/** Whether the submissions are to be selected, and not named. Refuses both, and neither. */
export function isSelection(ids: string[], { label, status, dryRun }: SelectionOptions): boolean {
  const selects = label !== undefined || status !== undefined;
  if (selects && ids.length > 0) throw new Refusal('Give either ids, or --label and --status, but not both.');
  if (!selects && ids.length === 0) throw new Refusal('Give one or more submission ids, or --label key=value.');
  if (!selects && dryRun) throw new Refusal('--dry-run shows what --label and --status select. Give one of those.');
  return selects;
}

/** The ids to act on, once the user has seen them and agreed. A dry run gives its result here, and no ids. */
export async function select(
  context: Context,
  client: SlipwayClient,
  { label, status, yes, dryRun }: SelectionOptions,
  { verb, appliesTo, warning, removesMatches }: Deed,
): Promise<string[]> {
  const { terminal, slipway } = context;
  const [matches, { role, developer_uid }] = await Promise.all([
    client.list({ status, labels: label }),
    client.caller(),
  ]);
  const own = matches.filter((record) => role === 'admin' || record.developer_uid === developer_uid);
  const chosen = own.filter(appliesTo);

  if (own.length === 0) {
    const terms = [label && labelList(label), status && `the status ${status.join(' or ')}`].filter(Boolean);
    const whose = matches.length > 0 ? ' of yours' : '';
    const none = `No submission${whose} has ${terms.join(' and ')}. \`${slipway} list\` shows what there is.`;
    if (!removesMatches) throw new Refusal(none);
    terminal.note(none);
    return [];
  }
  if (own.length < matches.length)
    terminal.note(`Leaving out ${matches.length - own.length} that only their owners or an admin may ${verb}.`);
  const unfit = own.filter((record) => !appliesTo(record));
  const statuses = [...new Set(unfit.map((record) => record.status))].join(' or ');
  if (unfit.length > 0)
    terminal.note(`Leaving out ${unfit.length} that ${unfit.length > 1 ? 'are' : 'is'} ${statuses}.`);
  if (chosen.length === 0) {
    terminal.note(`There is nothing to ${verb}.`);
    return [];
  }

  const rows = chosen.map((each) => [each.submission_id, each.status, each.developer_uid, labelList(each.labels)]);
  const heading = `${dryRun ? 'Would' : 'About to'} ${verb} ${counted(chosen.length, 'submission')}:`;
  const plan = `${heading}\n${table(
    rows.map((row) => row.map(oneLine)),
    '  ',
  )}`;
  if (dryRun) {
    terminal.result(chosen, () => plan);
    return [];
  }
  terminal.note(plan);
  if (warning && !yes) await confirm(context, `${warning} Go ahead?`);
  return chosen.map(({ submission_id }) => submission_id);
}
