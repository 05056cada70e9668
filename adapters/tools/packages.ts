import { join } from 'node:path';
import { cacheOf } from './cache.js';
import { LLAMA_CPP } from './llama-cpp/release.js';

export type ToolName = 'temporal' | 'llama.cpp' | 'python-converter';
export type ToolPart =
  'temporal' | 'llama_server' | 'llama_quantize' | 'llama_perplexity' | 'ggml_library' | 'python' | 'convert_script';

/** What one conda prefix holds. */
export interface Package {
  name: string;
  /** Names the prefix, so it must change whenever the content does. */
  version: string;
  /** What to ask conda-forge for, where that is not `name=version`. */
  specs?: string[];
  /** pip requirements with their hashes, for what conda-forge lacks. */
  wheels?: string[];
  /** A Python module that must load before the install counts. */
  module?: string;
  /** Bytes on disk for each byte downloaded, as measured on Linux. */
  growth: number;
}

export const TOOLS = {
  temporal: { name: 'temporalio-cli', version: '1.7.0', parts: ['temporal'], growth: 12.3 },
  'llama.cpp': {
    name: 'llama.cpp',
    version: LLAMA_CPP.version,
    parts: ['llama_server', 'llama_quantize', 'llama_perplexity', 'ggml_library'],
  },
  // These work only together. 8646 is conda-forge's last build with the script, and its gguf is too old for that.
  // Raise LLAMA_CPP_CONVERTER_VERSION with any change here.
  'python-converter': {
    name: 'python-converter',
    version: '8646.1',
    specs: [
      'llama.cpp=8646=cpu*',
      'python=3.12',
      'pytorch-cpu=2.10.0',
      'transformers=5.6.2',
      'sentencepiece=0.2.1',
      'numpy=2',
      'protobuf',
      'pyyaml',
      'requests',
      'tqdm',
      'pip',
    ],
    wheels: ['gguf==0.19.0 --hash=sha256:70bcd10edfe697fb2dad6e40af2234b9d8ece9a41a99761405121ebda1c3c1cd'],
    parts: ['python', 'convert_script'],
    growth: 4.8,
  },
} satisfies Record<ToolName, Partial<Package> & { parts: ToolPart[] }>;

/**
 * It needs a newer transformers than llama.cpp's converter takes. Python and torch are the same, so the two share their
 * files. compressed-tensors is the pinned vLLM's. Raise COMPRESSOR_VERSION with any change here.
 */
export const LLM_COMPRESSOR: Package = {
  name: 'llm-compressor',
  version: '0.15.0.1',
  specs: [
    'python=3.12',
    'pytorch-cpu=2.10.0',
    'transformers=5.17.0',
    'datasets=5.0.1',
    'numpy=2',
    'pydantic=2',
    'loguru',
    'pillow',
    'psutil',
    'pip',
  ],
  // Without auto-round and nvidia-ml-py, which only its calibration and its GPU metrics use.
  wheels: [
    'llmcompressor==0.15.0 --hash=sha256:14ec067298bebeb1c8824b6ef5b44cf872a57f4326fbf35848a4c83093e52292',
    'compressed-tensors==0.20.1 --hash=sha256:15307c904904219cafcb57d55f16b1bd6baf108d0421b65dfa79eece01672382',
    'accelerate==1.16.0 --hash=sha256:180885b6d7b05a19dc2dd6f722c5ce930f615e81e9e5f79d3ca910ddb9e6859e',
  ],
  module: 'llmcompressor',
  growth: 4.8,
};

export const FILE_NAMES: Record<ToolPart, string> = {
  temporal: 'temporal',
  llama_server: 'llama-server',
  llama_quantize: 'llama-quantize',
  llama_perplexity: 'llama-perplexity',
  ggml_library: process.platform === 'darwin' ? 'libggml-base.dylib' : 'libggml-base.so',
  python: 'python',
  convert_script: 'convert_hf_to_gguf.py',
};

/** A link to the package's prefix. It is made last, so an install that was interrupted has none. */
export function installLinkOf({ name, version }: Pick<Package, 'name' | 'version'>, env: NodeJS.ProcessEnv): string {
  return join(cacheOf(env), 'tools', `${name}-${version}-${process.platform}-${process.arch}`);
}

export function pathInPrefix(prefix: string, part: ToolPart): string {
  return join(prefix, 'bin', FILE_NAMES[part]);
}
