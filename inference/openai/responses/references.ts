// Vercel's AI SDK takes it that the server stores what it answers, and sends an earlier item back as its id alone.
// Nothing is stored here, so for that client an id carries the content: `ID.PACKED`.
import { z } from 'zod';
import { answeredItem, type GivenItem, type Item } from '../../../domain/inference/openai/responses.js';
import { longList } from '../../../domain/parsing/fields.js';
import { parseJson } from '../../../domain/parsing/json.js';
import { extentOf, nestsTooDeep } from '../../../domain/parsing/limits.js';
import { InvalidInput } from '../../../domain/support/errors.js';

const MOST_ENTRIES = 4000;
const packedItems = longList(z.array(z.tuple([z.string(), answeredItem])));

export function sendsReferences(userAgent: string | undefined, store: unknown): boolean {
  return store !== false && /\bai-sdk\//.test(userAgent ?? '');
}

/** An id for `own` from which `carried` can be read back. It is no secret: the client could as well send the items. */
export function carrying(own: string, carried: { id: string }[]): string {
  const entries = carried.map(({ id, ...item }) => [id, item]);
  const json = JSON.stringify(entries, (key, value: unknown) => (key === 'logprobs' ? undefined : value));
  return `${own}.${Buffer.from(json).toString('base64url')}`;
}

/** With the item that each reference stands for. */
export function resolved(input: GivenItem[]): Item[] {
  const known = new Map(input.flatMap((item) => carriedBy(idOf(item))));
  const used = new Set<string>();
  return input.map((item, index) => {
    if (item.type !== 'item_reference' && !isSealed(item)) return item;
    const own = idOf(item).split('.', 1)[0]!;
    const found = known.get(own);
    // Otherwise a small request could stand for a huge conversation.
    const isRepeated = used.has(own);
    used.add(own);
    if (found && !isRepeated) return found;
    const message = isRepeated
      ? 'refers to an item that is already in the input. Leave it out.'
      : item.type === 'reasoning'
        ? "is another server's encrypted reasoning, which cannot be read. Leave it out."
        : 'refers to a stored item, and Slipway stores none. Send the item itself. With the AI SDK, set ' +
          'providerOptions: { openai: { store: false } }.';
    throw new InvalidInput('The request', [{ key: `input.${index}`, message }]);
  });
}

/** Reasoning that came back with only its `encrypted_content`. */
function isSealed(item: Item): boolean {
  return item.type === 'reasoning' && !item.content && !item.summary && Boolean(item.encrypted_content);
}

function idOf(item: GivenItem): string {
  if (item.type === 'item_reference') return item.id;
  return item.type === 'reasoning' && isSealed(item) ? item.encrypted_content! : '';
}

function carriedBy(id: string): [string, Item][] {
  const packed = id.split('.', 2)[1];
  if (!packed) return [];
  const json = Buffer.from(packed, 'base64url').toString();
  // The limits on a body's entries could not see into it.
  if (nestsTooDeep(json) || extentOf(json).entries > MOST_ENTRIES) return [];
  return packedItems.safeParse(parseJson(json)).data ?? [];
}
