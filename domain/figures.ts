/** Billions of parameters, rounded, as in `24B`. A model that would round to `0B` or `1B` from below shows millions. */
export function modelSize(parameters: number): string {
  if (parameters >= 999.5e6) return `${Math.round(parameters / 1e9)}B`;
  return parameters >= 999.5e3 ? `${Math.round(parameters / 1e6)}M` : `${Math.round(parameters / 1e3)}K`;
}

export function modelGroup(repo: string): string {
  return [...repo].slice(0, 24).join('');
}

export function formatBytes(bytes: number): string {
  if (bytes >= 1e9) return `${(bytes / 1e9).toFixed(1)} GB`;
  return bytes >= 1e6 ? `${(bytes / 1e6).toFixed(1)} MB` : `${Math.ceil(bytes / 1e3)} kB`;
}
