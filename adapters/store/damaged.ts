import { Refusal } from '../../domain/support/errors.js';

const IS_DAMAGED = ' is damaged: ';

/** An artifact is not what its manifest says. */
export class Damaged extends Refusal {
  constructor(uri: string, how: string) {
    super(`${uri}${IS_DAMAGED}${how}. The next deployment of these weights converts them again.`);
  }
}

export async function isDamaged(checking: Promise<void>): Promise<boolean> {
  try {
    await checking;
    return false;
  } catch (error) {
    if (error instanceof Damaged) return true;
    throw error;
  }
}

/** What is wrong with the artifact at `uri`, if `text` says. A fetch runs elsewhere, and leaves only its last lines. */
export function damageIn(text: string, uri: string): string | undefined {
  const how = text.split(uri + IS_DAMAGED)[1]?.split(/\. |\n/)[0];
  return how && `${uri}${IS_DAMAGED}${how}.`;
}
