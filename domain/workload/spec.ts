import type { HardwareClass } from '../capacity/hardware.js';

/**
 * One life of a job or service. The name derives from the submission or artifact. The lease tells this life from
 * earlier and later ones, so that an attempt that wakes late can neither bring it back nor remove its successor.
 */
export interface WorkloadRef {
  name: string;
  lease: string;
}

/** What to run, in terms that every runtime understands. */
export type WorkloadSpec = JobSpec | (ServiceSpec & { placement?: Placement });

export interface JobSpec {
  kind: 'job';
  name: string;
  /** The id of the workflow that must remove it. */
  owner: string;
  /** It gets the credentials of the store and the Hub, and a TMPDIR that is empty at each start and goes with it. */
  program: 'convert' | 'quality' | 'load';
  args: string[];
}

export interface ServiceSpec {
  kind: 'service';
  name: string;
  owner: string;
  /** The engine's own: a pod's command, and how the local runtime finds the engine that launches it. */
  program: string;
  /** The runtime fills in `{host}`, `{port}` and `{artifact}`, the folder that holds the artifact's files. */
  args: string[];
  artifact_uri: string;
  /** Where the program takes a key that its callers must send. */
  api_key_env: string;
  /** It answers some routes without that key, so it must stand behind a key proxy. */
  has_open_routes?: boolean;
  /** Answers 200 once the model is loaded. */
  health_path: string;
  /** For the program, wherever it runs. */
  env?: Record<string, string>;
  /** The container image that has the program, where Slipway's own has not. */
  image?: string;
}

/** In a cluster, where the load job and a key proxy find the key to the installation's models. */
export const MODEL_KEY_ENV = 'SLIPWAY_MODEL_KEY';

/** Where a service runs. A local process takes no notice of it. */
export interface Placement {
  hardware: HardwareClass;
  replicas: number;
  /** Bytes for each replica. */
  memory: number;
}

/** A runtime's own form of a workload. It holds no secret, and is kept with the record. */
export interface Manifest {
  runtime: string;
  [field: string]: unknown;
}

/** Where a manifest's workload runs. */
export function placeOf({ runtime, namespace, installation }: Manifest): string {
  return JSON.stringify({ runtime, namespace, installation });
}
