import { baseModelOf } from '../checkpoint/adapter/base-model.js';
import { withChoice } from './chosen-models.js';
import type { Submission } from './stored.js';

export type Searchable = Pick<Submission, 'id' | 'model_repo' | 'developer_uid' | 'request' | 'inspected'>;

/** Letters that Unicode does not take apart. */
const PLAIN: Record<string, string> = { ß: 'ss', æ: 'ae', œ: 'oe', ø: 'o', đ: 'd', ł: 'l', ı: 'i', ς: 'σ' };

/** Without case and accents. It is done here since SQLite folds only ASCII, and PostgreSQL only by its locale. */
export function folded(text: string): string {
  const bare = text.normalize('NFKD').toLowerCase().replace(/\p{M}/gu, '');
  return bare.replace(/[ßæœøđłıς]/g, (letter) => PLAIN[letter]!);
}

/** The names that a list shows of a submission, each between two line breaks. It is stored, so a change needs a migration. */
export function searchTextOf(submission: Searchable): string {
  const { id, model_repo, developer_uid, request, inspected } = submission;
  const { model_repo: source, model_name, labels = {} } = withChoice(submission);
  const base = baseModelOf(inspected?.source)?.model_repo ?? request.base_model;
  const pairs = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  return folded(
    `\n${[id, model_name, model_repo, source, base, developer_uid, ...pairs].filter(Boolean).join('\n')}\n`,
  );
}
