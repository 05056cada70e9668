import { median, secondsOf } from '../figures.js';
import { ChatClient, type Target } from './client.js';

/** In milliseconds, with one request at a time. */
export async function medianLatency(target: Target, seconds: number): Promise<number> {
  return median(await keepAsking(target, 1, seconds)) * 1000;
}

/** The time runs until the last reply is in. */
export async function requestsASecond(target: Target, inFlight: number, seconds: number): Promise<number> {
  const began = performance.now();
  const { length } = await keepAsking(target, inFlight, seconds);
  return length / ((performance.now() - began) / 1000);
}

/** Returns the seconds that each request took. */
async function keepAsking(target: Target, inFlight: number, seconds: number): Promise<number[]> {
  // A turn has its own connections: a server may close one that has been idle just as it is used again.
  const client = new ChatClient(target);
  const deadline = performance.now() + seconds * 1000;
  const times: number[] = [];
  const user = async (): Promise<void> => {
    while (performance.now() < deadline) times.push(await secondsOf(() => client.ask()));
  };
  await Promise.all(Array.from({ length: inFlight }, user)).finally(() => client.close());
  return times;
}
