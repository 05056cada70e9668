import { setImmediate as yieldToOthers } from 'node:timers/promises';

const MOST = 500;

/** Lets callers that come together share one transaction, and so one wait for the disk. */
export function grouped<Item, Result>(commit: (items: Item[]) => Promise<Result[]>): (item: Item) => Promise<Result> {
  let open: { items: Item[]; results: Promise<Result[]> } | undefined;
  let last: Promise<unknown> = Promise.resolve();
  return async (item) => {
    if (!open || open.items.length >= MOST) {
      const items: Item[] = [];
      const results = last.then(async () => {
        await yieldToOthers();
        if (open?.items === items) open = undefined;
        return commit(items);
      });
      open = { items, results };
      last = results.catch(() => undefined);
    }
    const index = open.items.push(item) - 1;
    return (await open.results)[index]!;
  };
}
