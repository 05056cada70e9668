// Who holds a model in use: an alias, a pin, or the id of a workflow.

export const PIN = 'pin';
const ALIAS = 'alias:';

export function aliasHolder(name: string): string {
  return ALIAS + name;
}

export function describeUser({ holder, lease }: { holder: string; lease: string }): string {
  if (holder === PIN) return `the pin of ${lease}`;
  if (holder.startsWith(ALIAS)) return `the alias ${holder.slice(ALIAS.length)}`;
  return /_v\d+$/.test(holder) ? `${holder} (as its reward model)` : holder;
}
