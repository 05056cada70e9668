import { createServer, type AddressInfo } from 'node:net';

/** `preferred` if nothing listens there, else any free port. It may be taken again before the caller binds it. */
export async function freePort(host: string, preferred = 0): Promise<number> {
  const server = createServer();
  try {
    await new Promise<void>((resolve, reject) => server.once('error', reject).listen(preferred, host, resolve));
  } catch (error) {
    if (preferred === 0) throw error;
    return freePort(host);
  }
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}
