export const ADAPTER_CONFIG_FILE = 'adapter_config.json';
export const ADAPTER_WEIGHTS_FILE = 'adapter_model.safetensors';
export const ADAPTER_PICKLE_FILE = 'adapter_model.bin';

export const ONLY_A_PICKLE =
  `its weights are only a pickle (${ADAPTER_PICKLE_FILE}), and loading one can run code. ` +
  'Load it with PEFT and call save_pretrained, which writes safetensors.';
