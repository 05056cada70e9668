import type { z } from 'zod';
import type { AliasRequirement, exampleReading, ExampleSet, requirementRequest } from '../domain/evaluation/api.js';
import type {
  Comparison,
  ComparisonInput,
  ComparisonSummary,
  ExamplePage,
  ExampleQuery,
} from '../domain/evaluation/comparison.js';
import { queryOf, type Upload } from './connection.js';
import { FollowingClient } from './following.js';

const POLL_MS = 300;

/** Sets of examples, comparisons on them, and what an alias requires. */
export class EvaluationsClient extends FollowingClient {
  /** `file` is JSON Lines, JSON or CSV. The same examples again make no new version. */
  addExamples(name: string, file: string | Upload, reading: z.input<typeof exampleReading> = {}): Promise<ExampleSet> {
    const headers = { 'content-type': 'application/octet-stream' };
    return this.call('PUT', `/api/examples/${encodeURIComponent(name)}?${queryOf(reading)}`, {
      upload: file,
      headers,
      timeoutSeconds: 0,
    });
  }

  async listExamples(): Promise<ExampleSet[]> {
    return (await this.call<{ sets: ExampleSet[] }>('GET', '/api/examples')).sets;
  }

  removeExamples(set: string): Promise<ExampleSet> {
    return this.call('DELETE', `/api/examples/${encodeURIComponent(set)}`, { timeoutSeconds: 0 });
  }

  startComparison(request: ComparisonInput, idempotencyKey: string = crypto.randomUUID()): Promise<Comparison> {
    const call = { body: request, headers: { 'idempotency-key': idempotencyKey }, timeoutSeconds: 0 };
    return this.reconnecting(() => this.call('POST', '/api/comparisons', call));
  }

  comparison(id: string, signal?: AbortSignal): Promise<Comparison> {
    return this.call('GET', pathOf(id), { signal });
  }

  /** Waits until it has ended. `onLook` gets it as it stands meanwhile. */
  async compared(
    id: string,
    { signal, onLook }: { signal?: AbortSignal; onLook?: (comparison: Comparison) => void } = {},
  ): Promise<Comparison> {
    for (;;) {
      const comparison = await this.reconnecting(() => this.comparison(id, signal));
      if (comparison.status !== 'running') return comparison;
      onLook?.(comparison);
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
  }

  /** Newest first. */
  async listComparisons(): Promise<ComparisonSummary[]> {
    return (await this.call<{ comparisons: ComparisonSummary[] }>('GET', '/api/comparisons')).comparisons;
  }

  comparedExamples(id: string, query: Omit<ExampleQuery, 'limit'> & { limit?: number }): Promise<ExamplePage> {
    return this.call('GET', `${pathOf(id)}/examples?${queryOf(query)}`);
  }

  cancelComparison(id: string): Promise<Comparison> {
    return this.call('POST', `${pathOf(id)}/cancel`);
  }

  async aliasRequirement(name: string): Promise<AliasRequirement | null> {
    return (await this.call<{ requirement: AliasRequirement | null }>('GET', requirementOf(name))).requirement;
  }

  /** Null lifts it. */
  async setAliasRequirement(
    name: string,
    request: z.input<typeof requirementRequest> | null,
    options: { seen?: AliasRequirement | null } = {},
  ): Promise<AliasRequirement | null> {
    const call = this.call<{ requirement: AliasRequirement | null }>(request ? 'PUT' : 'DELETE', requirementOf(name), {
      body: { ...request, ...options },
    });
    return (await call).requirement;
  }
}

function pathOf(id: string): string {
  return `/api/comparisons/${encodeURIComponent(id)}`;
}

function requirementOf(name: string): string {
  return `/api/aliases/${encodeURIComponent(name)}/requirement`;
}
