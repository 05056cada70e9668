import { Option } from 'commander';
import { JUDGES } from '../../domain/arena/outcomes.js';

export function judgeOption(description: string): Option {
  return new Option('--judge <who>', `${description} (default: people)`).choices(JUDGES);
}
