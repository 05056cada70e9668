// Runs in place of llama-server, with known delays. Usage: FIRST_TOKEN_SECONDS TOKEN_SECONDS … --port PORT …
import { startStandIn } from '../../test/profile/stand-in.js';

const args = process.argv.slice(2);
const [firstMs = 0, eachMs = 0] = args.map((seconds) => Number(seconds) * 1000);

await startStandIn(
  ({ arrived, wanted, response, token, finish }) => {
    // Each token is due at a time counted from the request's arrival, so that late timers do not add up.
    const schedule = (index: number): void => {
      const write = (): void => {
        if (response.destroyed) return;
        token();
        if (index + 1 < wanted) schedule(index + 1);
        else finish();
      };
      setTimeout(write, Math.ceil(arrived + firstMs + index * eachMs - performance.now()));
    };
    schedule(0);
  },
  Number(args[args.indexOf('--port') + 1]),
);
