import { z } from 'zod';

/** What `jobs/fetch/main` takes as its one argument, in JSON. Credentials come from its environment. */
export const fetchSpec = z.object({ artifact_uri: z.string(), folder: z.string() });
export type FetchSpec = z.output<typeof fetchSpec>;
