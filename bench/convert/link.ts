import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { Transform } from 'node:stream';

/** An idle link saves up no more than this much time, which only evens out the timers. */
const BURST_MS = 20;

/** A loopback TCP relay whose connections share one rate, as they would a network link. */
export class Link {
  bytesPerSecond = Infinity;
  /** In both directions. */
  carried = 0;
  onCarried: (() => void) | undefined;
  private busyUntil = 0;
  private readonly sockets = new Set<Socket>();
  private readonly server = createServer({ noDelay: true }, (near) => this.relay(near));

  private constructor(private readonly target: URL) {}

  static async to(url: string): Promise<Link> {
    const link = new Link(new URL(url));
    await once(link.server.listen(0, '127.0.0.1'), 'listening');
    return link;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  close(): void {
    this.server.close();
    for (const socket of this.sockets) socket.destroy();
  }

  private relay(near: Socket): void {
    const far = connect({ port: Number(this.target.port), host: this.target.hostname, noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      this.sockets.add(from);
      from.on('error', () => to.destroy()).on('close', () => this.sockets.delete(from));
      from.pipe(this.paced()).pipe(to);
    }
    near.on('close', () => far.destroy());
  }

  private paced(): Transform {
    return new Transform({
      transform: (bytes: Buffer, _, pass) => {
        const now = performance.now();
        this.busyUntil = Math.max(this.busyUntil, now - BURST_MS) + (1000 * bytes.length) / this.bytesPerSecond;
        this.carried += bytes.length;
        this.onCarried?.();
        if (this.busyUntil > now) setTimeout(() => pass(null, bytes), this.busyUntil - now);
        else pass(null, bytes);
      },
    });
  }
}
