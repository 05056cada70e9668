import type { ChildProcess } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { inspectSource } from '../../application/checkpoint/inspect.js';
import { startHub } from '../../test/support/hub.js';
import { startSeaweed } from '../../test/support/seaweed.js';
import type { Figure } from '../figures.js';
import { CLI, measure, plainEnv, type Cost } from '../processes.js';
import { Link } from './link.js';

const REPO = 'bench/llama';
/** Both links are set to take this long, which is the hardest case: neither has time to make up for a wait. */
const LEG_SECONDS = 40;

/** From a stand-in for the Hub to a real S3 server, each behind a link of its own. */
export async function* streaming(folder: string, scratch: string): AsyncGenerator<Figure> {
  const hub = await startHub();
  hub.addRepo(REPO, folder);
  const seaweed = await startSeaweed();
  const down = await Link.to(hub.url);
  const up = await Link.to(seaweed.endpoint);
  const env = { ...plainEnv(), ...seaweed.env, HF_ENDPOINT: down.url, AWS_ENDPOINT_URL: up.url };
  const convert = (out: string, onStart?: (child: ChildProcess) => void): Promise<Cost> =>
    measure([process.execPath, CLI, 'convert', REPO, '--out', out], env, onStart);

  try {
    const sizes = await inspectSource({ type: 'hub', repo: REPO }, 'q8_0', { endpoint: hub.url });
    const places = { 'a folder': join(scratch, 'resumed'), S3: 's3://models/resumed' };
    for (const [place, out] of Object.entries(places)) {
      down.carried = 0;
      await convert(out, (child) => {
        down.onCarried = () => void (down.carried >= 0.9 * sizes.source_bytes && child.kill('SIGKILL'));
      });
      down.onCarried = undefined;
      if (down.carried >= sizes.source_bytes) throw new Error('The conversion was not killed in time');
      const { seconds } = await convert(out);
      const twice = 100 * (down.carried / sizes.source_bytes - 1);
      yield { name: `killed at 90% into ${place}: read twice`, samples: [twice], unit: '%', atMost: 10 };
      yield { name: '  the second attempt', samples: [seconds], unit: 's' };
    }
    rmSync(places['a folder'], { recursive: true });

    down.bytesPerSecond = sizes.source_bytes / LEG_SECONDS;
    up.bytesPerSecond = sizes.artifact_bytes / LEG_SECONDS;
    const { seconds, megabytes } = await convert('s3://models/throttled');
    const name = 'throttled Hub to throttled S3, against the slowest leg';
    yield { name, samples: [seconds / LEG_SECONDS], unit: 'times', atMost: 1.15 };
    yield { name: '  its peak memory', samples: [megabytes], unit: 'MB', atMost: 300 };
  } finally {
    for (const link of [down, up]) link.close();
    await Promise.all([hub.close(), seaweed.close()]);
  }
}
