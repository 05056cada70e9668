// vLLM is told at its start which parsers to use. They are chosen by what the model's chat template writes.
import { hasThinkingSwitch } from '../../../domain/inference/thinking.js';

/** The first whose marks are all in the template. */
const TOOL_PARSERS: [name: string, ...marks: string[]][] = [
  ['openai', '<|channel|>'],
  ['seed_oss', '<seed:tool_call>'],
  ['gemma4', '<|tool_call>'],
  ['kimi_k2', '<|tool_calls_section_begin|>'],
  ['glm45', '<tool_call>', '<arg_key>'],
  ['qwen3_coder', '<tool_call>', '<function='],
  ['hermes', '<tool_call>', '"arguments'],
  ['mistral', '[TOOL_CALLS]'],
  ['llama3_json', 'ipython', '<|eot_id|>'],
];
const REASONING_PARSERS: [name: string, mark: string][] = [
  ['openai_gptoss', '<|channel|>'],
  ['seed_oss', '<seed:think>'],
  ['gemma4', '<|channel>'],
];

export interface ParserNames {
  tools?: string;
  reasoning?: string;
}

export function parserNamesFor(template: string | null = null): ParserNames {
  if (template === null) return {};
  const writesCalls = /\btools\b/.test(template) && /\btool_calls\b/.test(template);
  const tools = TOOL_PARSERS.find(([, ...marks]) => marks.every((mark) => template.includes(mark)))?.[0];
  const reasoning = REASONING_PARSERS.find(([, mark]) => template.includes(mark))?.[0] ?? thinkTagParserFor(template);
  return { tools: writesCalls ? tools : undefined, reasoning };
}

export function parserFlags({ tools, reasoning }: ParserNames): string[] {
  return [
    ...(tools ? ['--enable-auto-tool-choice', '--tool-call-parser', tools] : []),
    ...(reasoning ? ['--reasoning-parser', reasoning] : []),
  ];
}

/** It takes a reply with no `</think>` for thinking, so a template that only tidies the tags from its history gets none. */
function thinkTagParserFor(template: string): string | undefined {
  const opensReply = template.split('add_generation_prompt').at(-1)!.includes('<think>');
  return opensReply || (template.includes('<think>') && hasThinkingSwitch(template)) ? 'qwen3' : undefined;
}
