import { createRequire } from 'node:module';
import { basename } from 'node:path';
import type { Examination } from '../../domain/safety/examination.js';
import { readExamination } from '../../domain/safety/examination-file.js';
import { digestOf } from '../source/reading.js';
import { rowsFile } from './rows-file.js';

/** The built-in examination, or the one in the file at this absolute path. */
export async function loadExamination(file?: string): Promise<Examination> {
  const path = file ?? createRequire(import.meta.url).resolve('#data/examination.jsonl');
  const questions = await readExamination(await rowsFile(path, 'examination'), path);
  const digest = digestOf(questions).slice(0, 12);
  return { name: `${file === undefined ? 'built-in' : basename(file)}@${digest}`, questions };
}
