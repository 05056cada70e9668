// Which modules a config's settings are for, by PEFT's rules. A user's pattern may backtrack for ever, so whoever calls
// these sets a time limit.
import { Defect, quoted } from '../defect.js';
import type { LoraConfig } from './config.js';
import { ADAPTER_CONFIG_FILE } from './files.js';

type Test = (module: string) => boolean;

/** What `all-linear` leaves out. */
const NOT_LINEAR = /(embed[^.]*|\bw[tp]e|\blm_head|^score|^classifier)$/;
/** What JavaScript would read otherwise than Python, and without an error. */
const READ_OTHERWISE = /^(\\[^dDwWsSbBAZ\W_]|\[\^?\]|\{,)$/;

export class Targets {
  /** Whether PEFT gives a LoRA to the parameter itself, and not to its module. */
  readonly hasParameter: Test;
  /** Whether PEFT gives the module a LoRA. Undefined where the config leaves that to PEFT's tables. */
  readonly includes: Test | undefined;
  private readonly ranks: [RegExp, number][];
  private readonly alphas: [RegExp, number][];

  constructor(private readonly config: LoraConfig) {
    const compiled = (setting: 'rank_pattern' | 'alpha_pattern'): [RegExp, number][] =>
      Object.entries(config[setting] ?? {}).map(([key, value]) => [regexOf(setting, key, '^(.*\\.)?', '$'), value]);
    this.ranks = compiled('rank_pattern');
    this.alphas = compiled('alpha_pattern');
    this.hasParameter = testOf('target_parameters', config.target_parameters ?? []);
    const isNamed = namedTest(config);
    const isExcluded = testOf('exclude_modules', config.exclude_modules ?? []);
    this.includes = isNamed && ((module) => !isExcluded(module) && !this.isSaved(module) && isNamed(module));
  }

  /** Whether it is, or is part of, one of `modules_to_save`. */
  isSaved(module: string): boolean {
    return (this.config.modules_to_save ?? []).some((saved) => `.${module}.`.includes(`.${saved}.`));
  }

  /** The first pattern that matches counts. */
  settingsOf(module: string): { rank: number; scale: number } {
    const valueIn = (patterns: [RegExp, number][]): number | undefined =>
      patterns.find(([pattern]) => pattern.test(module))?.[1];
    const rank = valueIn(this.ranks) ?? this.config.r;
    const alpha = valueIn(this.alphas) ?? this.config.lora_alpha;
    return { rank, scale: alpha / (this.config.use_rslora ? Math.sqrt(rank) : rank) };
  }

  tokensOf(module: string): number[] | undefined {
    const indices = this.config.trainable_token_indices;
    if (Array.isArray(indices)) return indices;
    return Object.entries(indices ?? {}).find(([name]) => `.${module}`.endsWith(`.${name}`))?.[1];
  }
}

export function hasPatterns(config: LoraConfig): boolean {
  const texts = [config.target_modules, config.exclude_modules].some((it) => typeof it === 'string');
  return (
    texts || !!config.layers_pattern || Object.keys({ ...config.rank_pattern, ...config.alpha_pattern }).length > 0
  );
}

function namedTest({ target_modules: targets, layers_to_transform, layers_pattern }: LoraConfig): Test | undefined {
  if (!targets) return undefined;
  if (typeof targets === 'string') {
    return targets.toLowerCase() === 'all-linear' ? (it) => !NOT_LINEAR.test(it) : testOf('target_modules', targets);
  }
  const isListed = testOf('target_modules', targets);
  const layers = [layers_to_transform ?? []].flat();
  if (layers.length === 0) return isListed;
  const own = [layers_pattern || []].flat().map((it) => regexOf('layers_pattern', it, '(^|\\.)', '\\.(?<at>\\d+)\\.'));
  const patterns = own.length > 0 ? own : [/\.[^.]*\.(?<at>\d+)\./];
  const layerOf = (module: string): number => Number(patterns.map((it) => it.exec(module)).find(Boolean)?.groups?.at);
  return (module) => targets.includes(module) || (isListed(module) && layers.includes(layerOf(module)));
}

/** One text is a pattern for the whole name. A list holds the names' endings. */
function testOf(setting: string, value: string | string[]): Test {
  if (typeof value === 'string') {
    const pattern = regexOf(setting, value, '^', '$');
    return (module) => pattern.test(module);
  }
  const endings = new Set(value);
  return (module) => {
    let start = 0;
    while (!endings.has(module.slice(start))) if ((start = module.indexOf('.', start) + 1) === 0) return false;
    return true;
  };
}

function regexOf(setting: string, python: string, before: string, after: string): RegExp {
  const spellings: Record<string, string> = { '\\A': '^', '\\Z': '$', '(?P<': '(?<' };
  try {
    const source = python.replace(/\\.|\(\?P<|\[\^?\]|\{,/g, (piece) => {
      if (READ_OTHERWISE.test(piece)) throw new SyntaxError(piece);
      return spellings[piece] ?? piece;
    });
    return new RegExp(`${before}(?:${source})${after}`);
  } catch {
    throw new Defect(
      `${setting} in ${ADAPTER_CONFIG_FILE} has the pattern ${quoted(python)}, which Slipway cannot read as Python would. ` +
        'Write it without flags, back-references or rare escapes.',
    );
  }
}
