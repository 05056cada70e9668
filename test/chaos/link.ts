import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

/**
 * `reset` closes every connection and refuses new ones. `stall` holds all bytes and delivers them late, as TCP does after
 * a short partition. `drop` holds them and then closes the connections, so that nobody learns what arrived.
 */
export type Cut = 'reset' | 'stall' | 'drop';

/** The network between one client and one service on loopback. */
export class Link {
  port = 0;
  private cutBy: Cut | undefined;
  private readonly sockets = new Set<Socket>();
  private readonly server = createServer({ noDelay: true }, (socket) => this.accept(socket));

  constructor(
    readonly client: string,
    readonly service: string,
    private readonly servicePort: number,
  ) {}

  get isWhole() {
    return !this.cutBy;
  }

  /** Whether a cut would hit anything. */
  get isInUse() {
    return this.sockets.size > 0;
  }

  async listen(host: string) {
    await once(this.server.listen(0, host), 'listening');
    this.port = (this.server.address() as AddressInfo).port;
  }

  async cut(how: Cut, milliseconds: number) {
    this.cutBy = how;
    for (const socket of this.sockets) socket[how === 'reset' ? 'destroy' : 'pause']();
    await sleep(milliseconds);
    this.cutBy = undefined;
    for (const socket of this.sockets) socket[how === 'drop' ? 'destroy' : 'resume']();
  }

  close() {
    this.server.close();
    for (const socket of this.sockets) socket.destroy();
  }

  private accept(near: Socket) {
    if (this.cutBy === 'reset') return void near.resetAndDestroy();
    const far = connect({ port: this.servicePort, host: '127.0.0.1', noDelay: true });
    this.forward(near, far);
    this.forward(far, near);
  }

  /** Not `pipe`, which would resume a socket that a cut has paused. */
  private forward(from: Socket, to: Socket) {
    this.sockets.add(from);
    from.on('data', (data) => to.write(data));
    from.on('end', () => to.end());
    from.on('error', () => to.destroy());
    from.on('close', () => this.sockets.delete(from));
    if (this.cutBy) from.pause();
  }
}
