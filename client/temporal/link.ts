import { Client, Connection, type ConnectionOptions } from '@temporalio/client';
import type * as workflows from '../../workflows/index.js';

/** Each workflow by its name. Only the types are imported, since their code runs in the sandbox alone. */
export type Workflows = typeof workflows;

export interface TemporalTarget {
  connection: ConnectionOptions;
  namespace: string;
  ui: string | null;
}

const CALL_DEADLINE_MS = 5000;

/** The connection to one namespace. It connects on first use, and again after an outage. */
export class Link {
  readonly connection: Connection;
  readonly client: Client;
  readonly namespace: string;

  constructor({ connection, namespace }: TemporalTarget) {
    // By default gRPC waits up to two minutes between tries, long after a restarted server is back.
    const channelArgs = { 'grpc.initial_reconnect_backoff_ms': 100, 'grpc.max_reconnect_backoff_ms': 1000 };
    this.connection = Connection.lazy({ ...connection, channelArgs });
    this.client = new Client({ connection: this.connection, namespace });
    this.namespace = namespace;
  }

  bounded<Result>(call: (client: Client) => Promise<Result>, milliseconds = CALL_DEADLINE_MS): Promise<Result> {
    return this.connection.withDeadline(Date.now() + milliseconds, () => call(this.client));
  }
}
