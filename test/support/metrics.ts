/** Slipway's own series at a server's /metrics, by name and labels. */
export async function metricsAt(url: string, key: string) {
  const body = await (await fetch(`${url}/metrics`, { headers: { authorization: `Bearer ${key}` } })).text();
  const samples = [...body.matchAll(/^(slipway_\S+) (\S+)$/gm)];
  return Object.fromEntries(samples.map(([, name, value]) => [name!, Number(value)]));
}
