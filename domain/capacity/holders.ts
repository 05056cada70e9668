// Who holds a model in use: an alias, a pin, or the id of a workflow.

export const PIN = 'pin';
const ALIAS = 'alias:';

/** The columns of a hold that say whose it is. */
interface Holder {
  holder: string;
  lease: string;
}

export function pinOf(owner: string): Holder {
  return { holder: PIN, lease: owner };
}

/** Undefined for a hold that is no pin. */
export function pinOwner({ holder, lease }: Holder): string | undefined {
  return holder === PIN ? lease : undefined;
}

export function aliasHolder(name: string): string {
  return ALIAS + name;
}

export function describeUser(hold: Holder): string {
  const { holder } = hold;
  const owner = pinOwner(hold);
  if (owner !== undefined) return `the pin of ${owner}`;
  if (holder.startsWith(ALIAS)) return `the alias ${holder.slice(ALIAS.length)}`;
  if (holder.startsWith('rollout-')) return `the rollout ${holder}`;
  return /_v\d+$/.test(holder) ? `${holder} (as its reward model)` : holder;
}
