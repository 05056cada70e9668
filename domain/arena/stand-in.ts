/** A deleted model's id, and the name that has taken its place in the battles that other models' ratings rest on. */
export type StandIn = [id: string, name: string];

export const STAND_IN_PREFIX = 'deleted:';

export function isStandIn(name: string): boolean {
  return name.startsWith(STAND_IN_PREFIX);
}
