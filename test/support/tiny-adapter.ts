import { mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { writeSafetensors } from '../../jobs/tiny-checkpoint/safetensors.js';

/** Writes a LoRA of one matrix of a tiny Llama to a new folder under `parent`. `config` adds to its config. */
export async function makeAdapter(parent: string, base: unknown, { hidden = 64, seed = 0, config = {} } = {}) {
  const folder = await mkdtemp(join(parent, 'adapter-'));
  const settings = { peft_type: 'LORA', task_type: 'CAUSAL_LM', r: 2, lora_alpha: 4, target_modules: ['q_proj'] };
  const json = { ...settings, layers_to_transform: [0], base_model_name_or_path: base, ...config };
  await writeFile(join(folder, 'adapter_config.json'), JSON.stringify(json));
  const tensor = (side: string, shape: number[]) => ({
    name: `base_model.model.model.layers.0.self_attn.q_proj.lora_${side}.weight`,
    shape,
    values: () => Float32Array.from({ length: 2 * hidden }, (_, i) => Math.sin(i + seed) / 10),
  });
  const tensors = [tensor('A', [2, hidden]), tensor('B', [hidden, 2])];
  await writeSafetensors(join(folder, 'adapter_model.safetensors'), tensors, 'F32');
  return folder;
}
