import { TOKENIZER_CONFIG_FILE, TOKENIZER_FILE } from '../../domain/artifact/manifest.js';
import type { TokenizerCheck } from '../../domain/checkpoint/verification.js';
import { AWKWARD_TEXTS } from './awkward-texts.js';
import { formatOf } from '../prompt/format.js';
import { tokenizeAsCheckpoint, type Probe } from './reference-tokenizer.js';
import { endpointOf, tokenizerOf, type ServedModel, type Serving } from '../served.js';

const CONVERSATION = {
  memory: 'You are brief.',
  prompt: '',
  bot_name: 'Assistant',
  user_name: 'User',
  chat_history: [
    { sender: 'User', message: 'Name a river.' },
    { sender: 'Assistant', message: 'The Douro.' },
    { sender: 'User', message: 'Another, please?' },
  ],
};

/** Whether the engine tokenizes awkward texts, and a formatted chat, as the checkpoint's own tokenizer does. */
export async function compareTokenizers(
  serving: Serving,
  served: ServedModel,
  signal: AbortSignal,
): Promise<TokenizerCheck> {
  const { store } = serving;
  const { artifact, model, formatter } = served;
  const notCompared = (passed: false | null, reason: string): TokenizerCheck => ({
    passed,
    texts: 0,
    differences: [],
    reason,
  });
  const [tokenizer, config] = await Promise.all(
    [TOKENIZER_FILE, TOKENIZER_CONFIG_FILE].map((name) => store.getFile(artifact, name)),
  );
  if (!tokenizer)
    return notCompared(null, `The source has no ${TOKENIZER_FILE} to compare the engine's tokenizer with`);

  const probes: Probe[] = [
    ...AWKWARD_TEXTS.map((text) => ({ text, special: false })),
    { text: 'A whole input.', special: true },
    { text: await (await formatOf(formatter, model)).render(CONVERSATION), special: false },
  ];
  const request = { tokenizer: tokenizer.toString(), config: config?.toString() ?? '{}', probes };
  const reference = await tokenizeAsCheckpoint(request, signal);
  if ('error' in reference)
    return notCompared(false, `@huggingface/tokenizers cannot run ${TOKENIZER_FILE}: ${reference.error}`);

  const tokenize = tokenizerOf(serving, served, await endpointOf(serving, served), signal);
  const differences: TokenizerCheck['differences'] = [];
  for (const [index, { text, special }] of probes.entries()) {
    const checkpoint = reference.ids[index] ?? [];
    const seen = await tokenize(text, special);
    if (seen.join() !== checkpoint.join()) differences.push({ text: text.slice(0, 2000), checkpoint, engine: seen });
  }
  const [first] = differences;
  const reason = first
    ? `The engine tokenizes ${differences.length} of ${probes.length} texts differently from the checkpoint. ${describe(first)}`
    : `The engine tokenizes all ${probes.length} texts as the checkpoint does`;
  return { passed: !first, texts: probes.length, differences: differences.slice(0, 5), reason };
}

function describe({ text, checkpoint, engine }: TokenizerCheck['differences'][number]): string {
  const differing = checkpoint.findIndex((id, index) => id !== engine[index]);
  const at = differing < 0 ? checkpoint.length : differing;
  const from = (ids: number[]): string => `[${ids.slice(at, at + 4).join(', ')}]`;
  return `In ${JSON.stringify(text.slice(0, 60))}, from token ${at}, it gives ${from(engine)} for ${from(checkpoint)}`;
}
