/** What a service manager is to run for one home. */
export interface Service {
  name: string;
  home: string;
  /** The `slipway` command, as a program and its arguments. */
  slipway: string[];
}

export interface Manager {
  name: string;
  /** Such as "when this machine starts". */
  when: string;
  fileOf: (service: Service, env: NodeJS.ProcessEnv) => string;
  textOf: (service: Service) => string;
  /** The file is there during each. Neither stops a stack that is running. */
  enable: (service: Service, file: string, run: Run) => Promise<{ warning?: string }>;
  disable: (service: Service, run: Run) => Promise<void>;
}

/** Rejects with the program's own words. */
export type Run = (program: string, ...args: string[]) => Promise<void>;
