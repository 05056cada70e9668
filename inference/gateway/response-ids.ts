import { createHmac, randomUUID, timingSafeEqual } from 'node:crypto';
import type { Origin } from '../../domain/rollout/feedback.js';

const DIGITS = { number: 8, group: 2, nonce: 12, signature: 16 };
const FORM = /^[a-z]+[-_]([0-9a-f]{46})$/;

/** A response's id says who gave it, under a signature. So feedback finds its model though nothing was stored. */
export class ResponseIds {
  private readonly secret: Buffer;

  constructor(adminKey: string) {
    this.secret = createHmac('sha256', adminKey).update('response ids').digest();
  }

  make({ model, rollout, user_group }: Origin): string {
    const hex = (number: number, digits = DIGITS.number): string => number.toString(16).padStart(digits, '0');
    const said = hex(model) + hex(rollout) + hex(user_group, DIGITS.group) + randomUUID().slice(-DIGITS.nonce);
    return said + this.sign(said);
  }

  /** For an id with its prefix. Undefined unless this installation made it. */
  read(id: string): (Origin & { bare: string }) | undefined {
    const bare = FORM.exec(id)?.[1];
    if (!bare) return undefined;
    const said = bare.slice(0, -DIGITS.signature);
    const signature = bare.slice(-DIGITS.signature);
    if (!timingSafeEqual(Buffer.from(signature), Buffer.from(this.sign(said)))) return undefined;
    const numberAt = (at: number, digits = DIGITS.number): number => parseInt(said.slice(at, at + digits), 16);
    return {
      bare,
      model: numberAt(0),
      rollout: numberAt(DIGITS.number),
      user_group: numberAt(2 * DIGITS.number, DIGITS.group),
    };
  }

  private sign(said: string): string {
    return createHmac('sha256', this.secret).update(said).digest('hex').slice(0, DIGITS.signature);
  }
}
