import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { makeCheckpoint, patchJson } from './checkpoints.js';

export interface Script {
  /** Tokens, each at most once. After any other token the model says the first, and after the last it begins again. */
  says: (string | Uint8Array)[];
  /** New tokens, and whether each is special. */
  added?: Record<string, boolean>;
  /** Takes the place of `<|im_end|>` in the chat template alone. */
  turnEnd?: string;
  /** Takes the place of the whole chat template. */
  template?: string;
  /** More end tokens for generation_config.json. */
  ends?: string[];
}

const WIDTH = 64;
const UNPRINTABLE = [...Array(256).keys()].filter((byte) => byte <= 32 || (byte > 126 && byte <= 160) || byte === 173);

/** As a byte-level vocabulary spells them. */
const spelled = (bytes: Uint8Array) =>
  String.fromCodePoint(
    ...[...bytes].map((byte) => (UNPRINTABLE.includes(byte) ? 256 + UNPRINTABLE.indexOf(byte) : byte)),
  );

/** A tiny Llama whose layers do nothing, so that each token alone decides the next. */
export async function makeScripted(parent: string, given: Script) {
  const { says, added = {}, turnEnd = '<|im_end|>', template, ends = [] } = given;
  const folder = await makeCheckpoint(parent, { layers: 1, hidden: WIDTH, heads: 2, context: 4096 });
  const script = says.map((token) => (typeof token === 'string' ? token : spelled(token)));
  const tokens: string[] = [];
  await patchJson(folder, 'tokenizer.json', ({ model, added_tokens }) => {
    for (const [token, id] of Object.entries<number>(model.vocab)) tokens[id] = token;
    for (const token of script) {
      if (!tokens.includes(token) && !(token in added)) model.vocab[token] = tokens.push(token) - 1;
    }
    for (const [content, special] of Object.entries(added)) {
      added_tokens.push({ ...added_tokens[0], id: tokens.push(content) - 1, content, special });
    }
    return {};
  });
  await patchJson(folder, 'config.json', { vocab_size: tokens.length });
  await patchJson(folder, 'tokenizer_config.json', ({ chat_template }) => ({
    chat_template: template ?? chat_template.replaceAll('<|im_end|>', turnEnd),
  }));
  const eos_token_id = ['<|im_end|>', ...ends].map((token) => tokens.indexOf(token));
  await writeFile(join(folder, 'generation_config.json'), JSON.stringify({ eos_token_id }));

  const path = join(folder, 'model.safetensors');
  const file = await readFile(path);
  const { __metadata__, ...header } = JSON.parse(file.toString('utf8', 8, 8 + Number(file.readBigUInt64LE())));
  let at = 0;
  const data = Object.entries<{ shape: number[] }>(header).map(([name, tensor]) => {
    const shape = /embed_tokens|lm_head/.test(name) ? [tokens.length, WIDTH] : tensor.shape;
    const values = new Float32Array(shape.reduce((a, b) => a * b)).fill(shape.length === 1 ? 1 : 0);
    for (const [id, token] of tokens.entries()) {
      const place = script.indexOf(token);
      if (name.includes('embed_tokens')) values[id * WIDTH + ((place + 1) % script.length)] = 1;
      if (name.includes('lm_head') && place >= 0) values[id * WIDTH + place] = 8;
    }
    header[name] = { dtype: 'F32', shape, data_offsets: [at, (at += values.byteLength)] };
    return Buffer.from(values.buffer);
  });
  const json = Buffer.from(JSON.stringify({ __metadata__, ...header }));
  file.writeBigUInt64LE(BigInt(json.length));
  await writeFile(path, [file.subarray(0, 8), json, ...data]);
  return folder;
}
