export function pageOf(name: string): string {
  return `/submissions/${encodeURIComponent(name)}`;
}

export function aliasPage(name: string): string {
  return `/aliases/${encodeURIComponent(name)}`;
}

export function rolloutPage(id: string): string {
  return `/rollouts/${encodeURIComponent(id)}`;
}

export function comparisonPage(id: string): string {
  return `/compare?comparison=${encodeURIComponent(id)}`;
}

export function comparePage(a: string, b = ''): string {
  return `/compare?${String(new URLSearchParams({ a, ...(b && { b }) }))}`;
}

/** All that follows the first folder of the address. The router's own parameters are only half decoded. */
export function nameInAddress(): string {
  const name = location.pathname.replace(/^\/[^/]*\/|\/$/g, '');
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}
