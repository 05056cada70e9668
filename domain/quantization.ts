export const QUANTIZATIONS = ['q8_0'] as const;
export type Quantization = (typeof QUANTIZATIONS)[number];
export const DEFAULT_QUANTIZATION: Quantization = 'q8_0';
