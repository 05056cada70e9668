export const QUANTIZATIONS = ['bf16', 'f16', 'q8_0', 'q6_k', 'q5_k_m', 'q4_k_m', 'q4_0'] as const;
export type Quantization = (typeof QUANTIZATIONS)[number];
export const DEFAULT_QUANTIZATION: Quantization = 'q8_0';
