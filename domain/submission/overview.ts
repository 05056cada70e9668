import { z } from 'zod';

const item = z.object({
  kind: z.enum(['submission', 'alias', 'rollout', 'comparison', 'follow', 'service']),
  id: z.string(),
  name: z.string(),
  note: z.string().describe('How it stands, in words'),
});
export type OverviewItem = z.output<typeof item>;

export const SHOWN = { atFirst: 5, most: 100 };

const part = z.object({ items: z.array(item), more: z.int().describe('How many are left out') });

export const overview = z.object({
  is_empty: z.boolean().describe('Whether there is no submission at all'),
  awake: z.int().describe('Deployed models that have an engine'),
  asleep: z.int(),
  serving: part,
  running: part,
  attention: part.describe('What is unhealthy or paused, and what failed or was rolled back in the last day'),
});
export type Overview = z.output<typeof overview>;
