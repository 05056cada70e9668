// Models that always say the same, for the engines' parsers to read.
import { readFileSync } from 'node:fs';
import type { Script } from '../support/scripted.js';

const template = readFileSync(new URL('tool-template.jinja', import.meta.url), 'utf8');
const END = '<|im_end|>';
const tokens = (...texts: string[]) => texts.map((text) => Buffer.from(text));
const added = { '<think>': false, '</think>': false, '<tool_call>': false, '</tool_call>': false };
const thought = ['<think>', ...tokens('\nIt may', ' rain.\n'), '</think>', ...tokens('\n\n')];

export const THINKER: Script = { template, added, says: [...thought, ...tokens('Take', ' a coat', ' now.'), END] };

export const CALLER: Script = {
  template,
  added,
  says: [
    // vLLM's grammar for a call that is required allows no blank before it.
    ...thought.slice(0, -1),
    '<tool_call>',
    ...tokens('\n{"name": "weather",', ' "arguments": {"city": "Os', 'lo"}}\n'),
    '</tool_call>',
    ...tokens('\n<tool_call>\n{"name": "weather", "arguments":', ' {"city": "Rome"}}\n</tool_call>'),
    END,
  ],
};

/** Its template knows no tools. */
export const PROMPTED_CALLER: Script = {
  says: [
    ...tokens('Looking.', '<tool_'),
    ...tokens('call'),
    '>',
    ...tokens('[{"name":"weather","arguments":{"city":"Oslo"}}', ',{"name":"weather","arguments":{"city":"Rome"}}]'),
    END,
  ],
};

const city = { type: 'string', description: 'Where' };
export const WEATHER = {
  type: 'function',
  function: { name: 'weather', parameters: { type: 'object', properties: { city }, required: ['city'] } },
} as const;
export const CLOCK = {
  type: 'function',
  function: { name: 'clock', parameters: { type: 'object', properties: {}, additionalProperties: false } },
} as const;
