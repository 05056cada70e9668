import { statSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';

export const CHAT_HEARTBEAT_MS = 500;

/**
 * When a model of this home last had a user's request. The gateway writes it as a file's time and the worker reads it,
 * so no request waits for the database, and a server that is killed holds nothing up.
 */
export class ChatActivity {
  private inFlight = 0;
  private heartbeat: NodeJS.Timeout | undefined;

  constructor(private readonly file: string) {}

  /** Epoch milliseconds, or 0. While a request is in flight it moves on with each heartbeat. */
  last(): number {
    return Math.floor(statSync(this.file, { throwIfNoEntry: false })?.mtimeMs ?? 0);
  }

  begin(): void {
    this.inFlight++;
    if (this.heartbeat) return;
    this.heartbeat = setInterval(() => this.beat(), CHAT_HEARTBEAT_MS).unref();
    this.beat();
  }

  end(): void {
    this.inFlight--;
  }

  private beat(): void {
    // A full disk must not fail the request.
    writeFile(this.file, '').catch(() => undefined);
    if (this.inFlight > 0) return;
    clearInterval(this.heartbeat);
    this.heartbeat = undefined;
  }
}
