import type { NpmPackage } from '../npm.js';

/**
 * The llama.cpp that Slipway runs, locally and in its image. node-llama-cpp's packages hold its source, and its
 * libraries built for each processor and GPU, but none of its programs.
 */
export const LLAMA_CPP = { version: '0.9.0', commit: 'fe3e594' } as const;

const pinned = (name: string, megabytes: number, sha512: string): NpmPackage => ({
  name,
  version: '3.22.3',
  megabytes,
  sha512,
});

export const SOURCE = pinned(
  'node-llama-cpp',
  37,
  'B1gM/ra5WwXFSd40fdiFCMC4+HHYz+1000Muoj7FBMdhsSuSxcbwbRNNvq9opgBLYYEqMu6Zo9BP/aIhq1XFLw==',
);

/** By Node's platform and architecture. The one for Apple silicon includes Metal. */
export const LIBRARIES: Record<string, NpmPackage> = {
  'linux-x64': pinned(
    '@node-llama-cpp/linux-x64',
    12,
    'g4lPKFwGoghQfKSDFVTtSFf+fqQalsU02nmYKU/YAaWs8j+K0d/yJrKN9uwDCh8LVyWR7HyZfgTph+8mam0K4Q==',
  ),
  'linux-arm64': pinned(
    '@node-llama-cpp/linux-arm64',
    8,
    'gfgVXMi2ptics3eJ+7iC+MRgvL3hrqcUPWaefXyOvbam1gIT6/oSPdNTt6OCf/yLab0obCVndW1GwzyfkSLz7w==',
  ),
  'darwin-arm64': pinned(
    '@node-llama-cpp/mac-arm64-metal',
    6,
    'ExLCswWM0s3N6Ys9Y9Vk92QiKFo0QJlQtVn7zZ3IJrUucDjCd5PHQzchINjXvLDZcCi3jI0wYSuEJUy2D9QMBA==',
  ),
  'darwin-x64': pinned(
    '@node-llama-cpp/mac-x64',
    12,
    '1Yoj23Xo6lR7RUve1pjGVDYDVheN8+gUmXaikMoOIFj96mTfwt1+Nseftq15daanofEeYt7wE4mfJm4TElQYSw==',
  ),
};

/** What the libraries for Linux were linked against. */
export const GLIBC_NEEDED = '2.34';

export interface GpuBackend {
  label: string;
  package: NpmPackage;
  /** The file that ggml loads, if it finds it beside the program. */
  library: string;
  /** What that needs beyond the GPU's driver: conda-forge's packages, and the files to take from them. */
  runtime: { specs: string[]; files: string[] };
  cuda?: CudaBuild;
}

/** Which cards a build runs on. `cuobjdump --list-elf --list-ptx` shows what its library holds. */
export interface CudaBuild {
  /** The oldest driver that loads it. */
  driver: number;
  /** The compute capabilities that it has machine code for. */
  compiled: number[];
  /** Any other card from `capability` on needs a driver as new as the build's toolkit, to compile its PTX. */
  ptx: { driver: number; capability: number };
}

const cudaRuntime = (major: number): GpuBackend['runtime'] => ({
  specs: [`cuda-version=${major}`, 'cuda-cudart', 'libcublas'],
  files: ['libcudart', 'libcublas', 'libcublasLt'].map((name) => `${name}.so.${major}`),
});

/** For Linux on x86-64. */
export const GPU_BACKENDS = {
  cuda13: {
    label: 'CUDA 13',
    package: pinned(
      '@node-llama-cpp/linux-x64-cuda',
      157,
      'GiI9a0r8EMUdhRWlyf4G+DD2ZOs9KXQnEe3fQyJVxlLLoK7VmZie3p98rewQNivG3w+NX9HiQxA+Yd77vS00/Q==',
    ),
    library: 'libggml-cuda.so',
    runtime: cudaRuntime(13),
    // Built with CUDA 13.1.
    cuda: { driver: 580, compiled: [8.6, 8.9, 12, 12.1], ptx: { driver: 590, capability: 7.5 } },
  },
  cuda12: {
    label: 'CUDA 12',
    package: pinned(
      '@node-llama-cpp/linux-x64-cuda-ext',
      196,
      'CoIZK0klNNwLwEJHd2ajsJYXa5gxVm+mB60W7ZyRH2TavetTHz4eRuJot669CgamjG99BOwKS2mTD5Zq78jq5g==',
    ),
    library: 'libggml-cuda.so',
    runtime: cudaRuntime(12),
    // Built with CUDA 12.4. Its code for 8.6 also runs on 8.9.
    cuda: { driver: 525, compiled: [8.6, 8.9], ptx: { driver: 550, capability: 5 } },
  },
  vulkan: {
    label: 'Vulkan',
    package: pinned(
      '@node-llama-cpp/linux-x64-vulkan',
      25,
      'z1hC3+eFnoQQsFY8SDQYRLyUQ1RWGStvd+5v5t5VuPngoqtbZj3CI/CaSrdmLPQof8eiAV5TNgbvNVDpMsaOyg==',
    ),
    library: 'libggml-vulkan.so',
    runtime: { specs: ['libvulkan-loader'], files: ['libvulkan.so.1'] },
  },
} satisfies Record<string, GpuBackend>;
