import { setTimeout as sleep } from 'node:timers/promises';
import { crc32 } from 'node:zlib';
import pLimit from 'p-limit';
import { cutOff } from '../../../domain/checkpoint/safetensors.js';
import { isDiskFull, messageOf } from '../../../domain/support/errors.js';
import { digestOf } from '../reading.js';
import type { FileReader, Source, SourceOptions } from '../source.js';
import { lastUseOf } from './entries.js';
import type { Release, Shelf } from './shelf.js';

const BLOCK_BYTES = 8 * 2 ** 20;
/** A block ends in its CRC-32, so one that a kill or a power cut left unfinished counts as absent. */
const CHECK_BYTES = 4;
const DEFAULT_PATIENCE_SECONDS = 30;
const LONGEST_PAUSE_MS = 250;

interface Block {
  file: string;
  start: number;
  length: number;
  key: string;
}

/**
 * Reads a base's weights in blocks, each from the cache or else from the origin and into the cache. Whoever downloads
 * a block claims the next one before storing it. So one process keeps its one long request, and the others follow it.
 */
export class Blocks {
  private readonly inTurn = pLimit(1);
  /** The first is the next to be filled, while the second may be on its way to the shelf. */
  private readonly buffers = [0, 1].map(() => Buffer.allocUnsafeSlow(BLOCK_BYTES + CHECK_BYTES));
  private current: { key: string; bytes: Buffer } | undefined;
  private download: { file: string; reader: FileReader | undefined } | undefined;
  private ahead: { key: string; claim: Promise<Release | undefined> } | undefined;
  private storing: Promise<unknown> | undefined;
  private isUsable = true;

  constructor(
    private readonly origin: Source,
    private readonly sizes: Map<string, number>,
    private readonly shelf: Shelf,
    private readonly entry: string,
    private readonly options: SourceOptions & { log: (message: string) => void },
  ) {}

  read(file: string, position: number, into: Uint8Array): Promise<number> {
    return this.inTurn(async () => {
      const end = Math.min(position + into.length, this.sizes.get(file)!);
      let at = position;
      while (at < end) {
        const block = this.blockAt(file, at);
        if (this.current?.key !== block.key) await this.moveTo(block);
        at += this.current!.bytes.copy(into, at - position, at - block.start, block.length);
      }
      return at - position;
    });
  }

  async close(): Promise<void> {
    await Promise.all([this.storing, this.dropClaimAhead(), this.stopDownload()]);
  }

  private blockAt(file: string, position: number): Block {
    const index = Math.floor(position / BLOCK_BYTES);
    const start = index * BLOCK_BYTES;
    const length = Math.min(BLOCK_BYTES, this.sizes.get(file)! - start);
    return { file, start, length, key: `${this.entry}/${digestOf(file).slice(0, 16)}-${index}` };
  }

  private async moveTo(block: Block): Promise<void> {
    const { key, length } = block;
    this.options.signal?.throwIfAborted();
    this.current = undefined;
    const bytes = this.buffers[0]!.subarray(0, length + CHECK_BYTES);
    // Nobody waits while holding a claim, so no two wait for each other.
    if (this.ahead?.key !== key) await this.dropClaimAhead();
    const claim = this.ahead?.claim;
    this.ahead = undefined;
    const release = (await claim) ?? (await this.loadOrClaim(key, bytes));
    await (release === 'loaded' ? this.stopDownload() : this.fetch(block, bytes, release));
    this.current = { key, bytes };
  }

  /** Undefined if the block must be downloaded with no claim, as when its claimant is frozen or its pod is gone. */
  private async loadOrClaim(key: string, bytes: Buffer): Promise<'loaded' | Release | undefined> {
    const { signal, stallSeconds = DEFAULT_PATIENCE_SECONDS } = this.options;
    const deadline = performance.now() + stallSeconds * 1000;
    for (let pause = 10; this.isUsable; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      if (await this.load(key, bytes)) return 'loaded';
      const release = await this.onShelf(() => this.shelf.claim(key));
      // Another may have stored it and let go in between.
      if (release && !(await this.load(key, bytes))) return release;
      if (release) await quietly(release);
      else if (performance.now() > deadline) break;
      else await sleep(pause * (0.5 + Math.random()), undefined, { signal });
    }
    return undefined;
  }

  private async load(key: string, bytes: Buffer): Promise<boolean> {
    if ((await this.onShelf(() => this.shelf.read(key, bytes))) !== bytes.length) return false;
    return bytes.readUInt32LE(bytes.length - CHECK_BYTES) === crc32(bytes.subarray(0, -CHECK_BYTES));
  }

  private async fetch({ file, start, length, key }: Block, bytes: Buffer, release?: Release): Promise<void> {
    try {
      if (this.download?.file !== file) {
        await this.stopDownload();
        this.download = { file, reader: await this.origin.open(file, { start }) };
      }
      if ((await this.download.reader?.read(start, bytes.subarray(0, length))) !== length) throw cutOff(file);
    } catch (error) {
      await quietly(release);
      throw error;
    }
    await this.storing;
    this.buffers.reverse();
    if (start + length < this.sizes.get(file)!) {
      const next = this.blockAt(file, start + length).key;
      this.ahead = { key: next, claim: this.claimIfAbsent(next) };
    }
    this.storing = Promise.resolve(this.ahead?.claim)
      .then(() => this.onShelf(() => this.store(key, bytes)))
      .then(() => quietly(release));
  }

  private async claimIfAbsent(key: string): Promise<Release | undefined> {
    const release = await this.onShelf(() => this.shelf.claim(key));
    if (!release || !(await this.onShelf(() => this.shelf.has(key)))) return release;
    await quietly(release);
    return undefined;
  }

  private async store(key: string, bytes: Buffer): Promise<void> {
    if (!(await this.shelf.has(lastUseOf(this.entry)))) throw new Error('it was evicted');
    bytes.writeUInt32LE(crc32(bytes.subarray(0, -CHECK_BYTES)), bytes.length - CHECK_BYTES);
    await this.shelf.write(key, bytes);
  }

  /** The cache only saves downloads, so no fault of its own fails a conversion. */
  private async onShelf<T>(step: () => Promise<T>): Promise<T | undefined> {
    if (!this.isUsable) return undefined;
    try {
      return await step();
    } catch (error) {
      if (this.isUsable && !this.options.signal?.aborted) {
        this.options.log(`Reading the rest of ${this.origin.label} without the cache: ${messageOf(error)}`);
      }
      this.isUsable = false;
      // The artifact needs the room more.
      if (isDiskFull(error)) await quietly(() => this.shelf.remove(this.entry));
      return undefined;
    }
  }

  private async dropClaimAhead(): Promise<void> {
    const { ahead } = this;
    this.ahead = undefined;
    await quietly(await ahead?.claim);
  }

  private async stopDownload(): Promise<void> {
    await this.download?.reader?.close();
    this.download = undefined;
  }
}

/** A claim that stays behind costs others only a wait. */
async function quietly(step: Release | undefined): Promise<void> {
  await Promise.resolve()
    .then(step)
    .catch(() => undefined);
}
