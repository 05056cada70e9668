import { TENSOR_TYPES, type TensorType } from './tensor-types.js';

const VALUE_TYPES = { u32: 4, i32: 5, f32: 6, bool: 7, string: 8 } as const;
const ARRAY_TYPE = 9;
const VERSION = 3;
const ALIGNMENT = 32;

export type MetadataValue =
  | { type: 'u32' | 'i32' | 'f32'; value: number | number[] }
  | { type: 'bool'; value: boolean }
  | { type: 'string'; value: string | string[] }
  /** An array of strings that is too long to hold, written as it is made. */
  | { type: 'strings'; value: Iterable<string> };

/** Undefined values are left out. */
export type Metadata = Record<string, MetadataValue | undefined>;

export const u32 = (value: number): MetadataValue => ({ type: 'u32', value });
export const i32 = (value: number[]): MetadataValue => ({ type: 'i32', value });
export const f32 = (value: number | number[]): MetadataValue => ({ type: 'f32', value });
export const bool = (value: boolean): MetadataValue => ({ type: 'bool', value });
export const text = (value: string | string[]): MetadataValue => ({ type: 'string', value });
export const texts = (value: Iterable<string>): MetadataValue => ({ type: 'strings', value });

export function prefixed(prefix: string, metadata: Metadata): Metadata {
  return Object.fromEntries(Object.entries(metadata).map(([key, value]) => [`${prefix}.${key}`, value]));
}

export interface TensorInfo {
  name: string;
  /** Outermost first. GGUF stores it the other way round. */
  shape: number[];
  type: TensorType;
  /** From the end of the header. */
  offset: number;
}

/** The header and each tensor are padded with zeros to this length. */
export function aligned(bytes: number): number {
  return Math.ceil(bytes / ALIGNMENT) * ALIGNMENT;
}

/** All of a GGUF file that comes before the first tensor's data. */
export function encodeHeader(metadata: Metadata, tensors: TensorInfo[]): Uint8Array {
  const entries = Object.entries(metadata).filter((entry): entry is [string, MetadataValue] => entry[1] !== undefined);
  const out = new Writer();
  out.u32(0x46554747); // "GGUF"
  out.u32(VERSION);
  out.u64(tensors.length);
  out.u64(entries.length);
  for (const [key, { type, value }] of entries) {
    out.string(key);
    if (type === 'strings') {
      out.u32(ARRAY_TYPE);
      out.u32(VALUE_TYPES.string);
      out.strings(value);
      continue;
    }
    if (Array.isArray(value)) out.u32(ARRAY_TYPE);
    out.u32(VALUE_TYPES[type]);
    if (Array.isArray(value)) out.u64(value.length);
    for (const item of Array.isArray(value) ? value : [value]) out[type](item as never);
  }
  for (const { name, shape, type, offset } of tensors) {
    out.string(name);
    out.u32(shape.length);
    for (const length of shape.toReversed()) out.u64(length);
    out.u32(TENSOR_TYPES[type].id);
    out.u64(offset);
  }
  return out.padded();
}

class Writer {
  private bytes = Buffer.alloc(2 ** 16);
  private view = new DataView(this.bytes.buffer);
  private length = 0;

  u32(value: number): void {
    this.room(4).setUint32(this.advance(4), value, true);
  }

  i32(value: number): void {
    this.room(4).setInt32(this.advance(4), value, true);
  }

  f32(value: number): void {
    this.room(4).setFloat32(this.advance(4), value, true);
  }

  u64(value: number): void {
    this.u32(value % 2 ** 32);
    this.u32(Math.floor(value / 2 ** 32));
  }

  bool(value: boolean): void {
    this.room(1).setUint8(this.advance(1), Number(value));
  }

  string(value: string): void {
    // A UTF-16 unit takes at most three bytes.
    this.room(8 + 3 * value.length);
    const written = this.bytes.write(value, this.length + 8);
    this.u64(written);
    this.advance(written);
  }

  strings(values: Iterable<string>): void {
    const start = this.length;
    let count = 0;
    this.u64(0);
    for (const value of values) {
      this.string(value);
      count++;
    }
    this.view.setUint32(start, count, true);
  }

  padded(): Uint8Array {
    this.room(ALIGNMENT);
    return this.bytes.subarray(0, aligned(this.length));
  }

  private room(needed: number): DataView {
    if (this.length + needed > this.bytes.length) {
      // Pages that are never written take no memory, while each outgrown buffer lingers.
      const larger = Buffer.alloc(16 * (this.length + needed));
      larger.set(this.bytes.subarray(0, this.length));
      this.bytes = larger;
      this.view = new DataView(larger.buffer);
    }
    return this.view;
  }

  private advance(bytes: number): number {
    return (this.length += bytes) - bytes;
  }
}
