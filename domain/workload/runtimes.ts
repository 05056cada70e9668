/** The one list of runtimes. Each is in adapters/runtime/NAME/, which is found by the name given here. */
const LIST = {
  local: { sharesMachine: true },
  kubernetes: { sharesMachine: false },
  kserve: { sharesMachine: false },
} satisfies Record<string, { sharesMachine: boolean }>;

export type RuntimeName = keyof typeof LIST;
export const RUNTIMES = Object.keys(LIST) as RuntimeName[];

/**
 * Whether jobs and models run on the worker's own machine. They then use its disk and its programs, and compete for
 * its processor and memory. Otherwise each brings its own image, and gets what its hardware class asks for.
 */
export function sharesMachine({ runtime }: { runtime: RuntimeName }): boolean {
  return LIST[runtime].sharesMachine;
}
