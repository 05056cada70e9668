import { z } from 'zod';
import { numeric } from '../parsing/fields.js';
import { MAX_PATH } from '../parsing/limits.js';

// Kinds of value that several topics' settings share.

export const count = numeric(z.int().min(1).max(1_000_000));
export const concurrency = numeric(z.int().min(1).max(4096));
export const share = numeric(z.number().min(0).max(1));

export const diskPath = z
  .string()
  .min(1)
  .max(MAX_PATH)
  .refine((path) => !path.includes('://'), 'must be a path; this version takes no URL here');
