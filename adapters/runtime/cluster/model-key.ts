import { randomBytes } from 'node:crypto';
import type { V1EnvVar, V1Secret } from '@kubernetes/client-node';
import { Refusal } from '../../../domain/support/errors.js';
import { ApiError, type Api } from './api.js';
import { Mirror } from './mirror.js';
import { LABELS, modelKeyName } from './names.js';

const FIELD = 'key';
/** Another worker's key was there first, and cannot be changed. */
const TAKEN = [409, 422];

/** Has the kubelet put the key in a container's environment, so that no manifest holds it. */
export function keyVariable(installation: string, name: string): V1EnvVar {
  return { name, valueFrom: { secretKeyRef: { name: modelKeyName(installation), key: FIELD } } };
}

/** What an installation's models ask of their callers. It is in one Secret, since a role can be held to a name. */
export class ModelKey {
  private readonly name: string;
  private readonly mirror: Mirror<V1Secret>;
  /** Pods keep the key that they started with, so it outlives its Secret here too. */
  private known: string | undefined;

  constructor(
    private readonly api: Api,
    private readonly installation: string,
  ) {
    this.name = modelKeyName(installation);
    this.mirror = new Mirror(api, 'Secret', { fieldSelector: `metadata.name=${this.name}` }, () => FIELD);
  }

  /** As it was last known, or why this process may not read it. Undefined until a worker has made it. */
  async valueOrRefusal(): Promise<string | Refusal | undefined> {
    try {
      await this.isStored();
      return this.known;
    } catch (error) {
      if (error instanceof Refusal) return error;
      throw error;
    }
  }

  /** Makes the Secret, or puts it back. */
  async ensure(): Promise<void> {
    if (await this.isStored()) return;
    const key = this.known ?? randomBytes(24).toString('hex');
    const secret: V1Secret = {
      apiVersion: 'v1',
      kind: 'Secret',
      immutable: true,
      metadata: { name: this.name, labels: { [LABELS.installation]: this.installation } },
      data: { [FIELD]: Buffer.from(key).toString('base64') },
    };
    await this.api.apply(secret).catch((error: unknown) => {
      if (!(error instanceof ApiError && TAKEN.includes(error.status))) throw this.explained(error);
    });
  }

  private async isStored(): Promise<boolean> {
    const [secret] = await this.mirror.lastKnown(FIELD).catch((error: unknown) => {
      throw this.explained(error);
    });
    const stored = secret?.data?.[FIELD];
    if (stored) this.known = Buffer.from(stored, 'base64').toString();
    return secret !== undefined;
  }

  private explained(error: unknown): unknown {
    if (!(error instanceof ApiError)) return error;
    return new Refusal(
      `Cannot use the models' key. ${error.message}. Let workers and servers list and watch the Secret ${this.name}, ` +
        'and workers also create and patch it.',
    );
  }
}
