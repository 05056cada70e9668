import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { onPath } from '../tools/locate.js';

export interface Gpu {
  vendor: 'NVIDIA' | 'AMD' | 'Intel' | 'Apple';
  name: string;
  /** Of an NVIDIA card whose driver answers. */
  cuda?: { driver: number; capability: number };
  /** In bytes, if such a card says. */
  memory?: number;
}

const NVIDIA_SMI_TIMEOUT_MS = 20_000;
const PCI_VENDORS: Record<string, Gpu['vendor']> = { '0x10de': 'NVIDIA', '0x1002': 'AMD', '0x8086': 'Intel' };

/** The GPUs that this machine has, whether or not an engine can use them, less those that the user has hidden. */
export async function findGpus(env: NodeJS.ProcessEnv, root = '/'): Promise<Gpu[]> {
  if (process.platform === 'darwin') return process.arch === 'arm64' ? [unnamed('Apple')] : [];
  const isHidden = ({ vendor }: Gpu): boolean =>
    /^(|-1)$/.test((vendor === 'NVIDIA' ? env.CUDA_VISIBLE_DEVICES : env.GGML_VK_VISIBLE_DEVICES) ?? 'all');
  const answering = await nvidiaCards(env);
  const nvidia = answering.length === 0 && hasNvidiaCard(env, root) ? [unnamed('NVIDIA')] : answering;
  const others = renderDevices(root).filter(({ vendor }) => vendor !== 'NVIDIA' || nvidia.length === 0);
  return [...nvidia, ...others].filter((gpu) => !isHidden(gpu));
}

/** What it prints, or nothing if it is missing or fails. */
export async function nvidiaSmi(args: string[], env: NodeJS.ProcessEnv): Promise<string> {
  const call = promisify(execFile)('nvidia-smi', args, { env, timeout: NVIDIA_SMI_TIMEOUT_MS });
  return (await call.catch(() => ({ stdout: '' }))).stdout;
}

async function nvidiaCards(env: NodeJS.ProcessEnv): Promise<Gpu[]> {
  if (onPath('nvidia-smi', env).length === 0) return [];
  const table = await nvidiaSmi(
    ['--query-gpu=name,driver_version,compute_cap,memory.total', '--format=csv,noheader'],
    env,
  );
  const rows = table.matchAll(/^(.+), (\d+)[\d.]*, ([\d.]+)(?:, (?:(\d+) MiB|\[.*\]))?\s*$/gm);
  return [...rows].map(([, name = '', driver, capability, mebibytes]) => ({
    vendor: 'NVIDIA',
    name,
    cuda: { driver: Number(driver), capability: Number(capability) },
    memory: mebibytes === undefined ? undefined : Number(mebibytes) * 2 ** 20,
  }));
}

/** Even one whose driver is broken. A container sees its host's bus, so that counts only beside nvidia-smi. */
function hasNvidiaCard(env: NodeJS.ProcessEnv, root: string): boolean {
  if (namesIn(join(root, 'dev')).some((name) => /^nvidia\d+$/.test(name))) return true;
  const bus = join(root, 'sys/bus/pci/devices');
  const isCard = (device: string): boolean =>
    vendorOf(join(bus, device)) === 'NVIDIA' && readFileSync(join(bus, device, 'class'), 'utf8').startsWith('0x03');
  return onPath('nvidia-smi', env).length > 0 && namesIn(bus).some(isCard);
}

/** By /dev, because a container sees all of its host's devices in /sys. A display adapter has no render node. */
function renderDevices(root: string): Gpu[] {
  const nodes = namesIn(join(root, 'dev/dri')).filter((node) => node.startsWith('renderD'));
  return nodes.flatMap((node) => vendorOf(join(root, 'sys/class/drm', node, 'device')) ?? []).map(unnamed);
}

function unnamed(vendor: Gpu['vendor']): Gpu {
  return { vendor, name: `an ${vendor} GPU` };
}

function vendorOf(device: string): Gpu['vendor'] | undefined {
  const file = join(device, 'vendor');
  return existsSync(file) ? PCI_VENDORS[readFileSync(file, 'utf8').trim()] : undefined;
}

function namesIn(folder: string): string[] {
  return existsSync(folder) ? readdirSync(folder) : [];
}
