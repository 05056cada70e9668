import { setFlagsFromString } from 'node:v8';

/** For a process that runs long. Under load V8 would let the heap grow to four times what is in use before it collects. */
export function keepHeapSmall(): void {
  setFlagsFromString('--heap-growing-percent=50');
}
