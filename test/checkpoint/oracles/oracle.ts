import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { inspectSource } from '../../../application/checkpoint/inspect.js';
import { ensureTools } from '../../../adapters/tools/index.js';
import type { Mix } from '../../../domain/checkpoint/tensor-types.js';
import { textForEngine } from '../../../domain/checkpoint/tokenizer/text-rules.js';
import { compileHead, scoringHead } from '../../../domain/artifact/scoring-head.js';
import { convertFolder, disk, OFFLINE, serve } from '../harness.js';

export interface Request {
  folder: string;
  classifier?: boolean;
  /** Each is a text, or a pair of texts. */
  inputs: string[][];
  /** A `repo` and its `files` to download, or a `config`, `dtype` and `shard_size` to make a model from. */
  [origin: string]: unknown;
}

export interface Answer {
  tokens: number[];
  segments: number[];
  /** A classifier's logits, or the next token's log probabilities. */
  expected: number[];
}

/** The engine's own rounding would otherwise hide small faults. */
const FULL_PRECISION = '--cache-type-k f32 --cache-type-v f32 --flash-attn off --ctx-size 2048'.split(' ');
const LIKELIEST = 20;

export async function askTransformers(requests: Request[]): Promise<Answer[][]> {
  const { python } = await ensureTools(['python-converter']);
  const env = { ...process.env, HF_HUB_DISABLE_TELEMETRY: '1', OMP_NUM_THREADS: '1' };
  const run = promisify(execFile)(python, [join(import.meta.dirname, 'oracle.py')], { env, maxBuffer: 2 ** 27 });
  run.child.stdin!.end(JSON.stringify(requests));
  return JSON.parse((await run).stdout);
}

/** Converts and serves the checkpoint, and returns its largest difference from transformers over all the inputs. */
export async function largestDifference({ folder, inputs }: Request, answers: Answer[], mix: Mix) {
  const { scoring, text_rules } = (await inspectSource(disk(folder), 'q8_0', OFFLINE)).model;
  const file = await convertFolder(folder, mix);
  const pooling = scoring ? ['--embeddings', '--pooling', scoring.pooling, '-b', '2048', '-ub', '2048'] : [];
  const post = await serve(file, [...FULL_PRECISION, ...pooling]);

  const differences: number[] = [];
  for (const [index, { tokens, segments, expected }] of answers.entries()) {
    const content = textForEngine(inputs[index]!.join('[SEP]'), text_rules);
    expect((await post('/tokenize', { content, add_special: true })).tokens).toEqual(tokens);
    if (scoring) {
      const head = compileHead(scoringHead.parse(JSON.parse(readFileSync(join(dirname(file), 'head.json'), 'utf8'))));
      const shifted = tokens.map((token, at) => token + segments[at]! * (scoring.second_segment_offset ?? 0));
      const [{ embedding }] = await post('/embedding', { content: shifted, embd_normalize: -1 });
      const logits = head(embedding[0]);
      expect(logits).toHaveLength(expected.length);
      differences.push(...logits.map((logit, label) => logit - expected[label]!));
    } else {
      const reply = await post('/completion', {
        prompt: tokens,
        n_predict: 1,
        n_probs: LIKELIEST,
        temperature: 0,
        grammar: 'root ::= [a-z]',
      });
      const likeliest: { id: number; logprob: number }[] = reply.completion_probabilities[0].top_logprobs;
      expect(likeliest).toHaveLength(LIKELIEST);
      differences.push(...likeliest.map(({ id, logprob }) => logprob - expected[id]!));
    }
  }
  const largest = Math.max(...differences.map(Math.abs));
  const longest = Math.max(...answers.map(({ tokens }) => tokens.length));
  console.log(`Largest difference ${largest.toPrecision(2)}, over inputs of up to ${longest} tokens`);
  return largest;
}
