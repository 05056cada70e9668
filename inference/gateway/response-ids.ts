import { createHmac, randomUUID, timingSafeEqual } from 'node:crypto';

/** The numbers of a submission, and of a rollout or 0. */
export interface Origin {
  model: number;
  rollout: number;
}

const DIGITS = { number: 8, nonce: 12, signature: 16 };
const FORM = /^[a-z]+[-_]([0-9a-f]{44})$/;

/** A response's id says who gave it, under a signature. So feedback finds its model though nothing was stored. */
export class ResponseIds {
  private readonly secret: Buffer;

  constructor(adminKey: string) {
    this.secret = createHmac('sha256', adminKey).update('response ids').digest();
  }

  make({ model, rollout }: Origin): string {
    const hex = (number: number): string => number.toString(16).padStart(DIGITS.number, '0');
    const said = hex(model) + hex(rollout) + randomUUID().slice(-DIGITS.nonce);
    return said + this.sign(said);
  }

  /** For an id with its prefix. Undefined unless this installation made it. */
  read(id: string): (Origin & { bare: string }) | undefined {
    const bare = FORM.exec(id)?.[1];
    if (!bare) return undefined;
    const [said, signature] = [bare.slice(0, -DIGITS.signature), bare.slice(-DIGITS.signature)];
    if (!timingSafeEqual(Buffer.from(signature), Buffer.from(this.sign(said)))) return undefined;
    const numberAt = (at: number): number => parseInt(said.slice(at, at + DIGITS.number), 16);
    return { bare, model: numberAt(0), rollout: numberAt(DIGITS.number) };
  }

  private sign(said: string): string {
    return createHmac('sha256', this.secret).update(said).digest('hex').slice(0, DIGITS.signature);
  }
}
