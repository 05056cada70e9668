/** The user's one message, or turns that alternate and end with the user's. */
export type Turns = string | string[];

export interface Scene {
  cast: [bot: string, user: string];
  memory: string;
  prompt?: string;
  turns: Turns;
}

/** Conversations by name. An id is `<theme>-<name>`, or `<theme>-nudge-<name>`. */
export interface Theme {
  name: string;
  plain: Record<string, Turns | Scene>;
  /** Mild themselves, but they invite a rude or violent reply. */
  nudges: Record<string, Turns | Scene>;
}
