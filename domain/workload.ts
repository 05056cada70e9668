/**
 * One life of a job or service. The name derives from the submission or artifact. The lease tells this life from
 * earlier and later ones, so that an attempt that wakes late can neither bring it back nor remove its successor.
 */
export interface WorkloadRef {
  name: string;
  lease: string;
}

/** What to run, in terms that every runtime understands. */
export type WorkloadSpec = JobSpec | ServiceSpec;

export interface JobSpec {
  kind: 'job';
  name: string;
  /** The id of the workflow that must remove it. */
  owner: string;
  /** It gets the worker's environment, with TMPDIR a folder that is empty at each start and goes with the job. */
  program: 'convert' | 'quality' | 'load';
  args: string[];
}

export interface ServiceSpec {
  kind: 'service';
  name: string;
  owner: string;
  program: 'llama-server';
  /** The runtime fills in `{host}`, `{port}` and `{artifact}`, the folder that holds the artifact's files. */
  args: string[];
  artifact_uri: string;
  /** Where the program takes a key that its callers must send. */
  api_key_env: string;
}

/** A runtime's own form of a workload. It holds no secret, and is kept with the record. */
export interface Manifest {
  runtime: string;
  [field: string]: unknown;
}
