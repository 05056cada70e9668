export const ENGINES = ['llama.cpp'] as const;
export type EngineName = (typeof ENGINES)[number];
