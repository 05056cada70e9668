export const ENGINES = ['llama.cpp', 'vllm'] as const;
export type EngineName = (typeof ENGINES)[number];
