import { Option, type Command } from 'commander';

export interface ReadingFlags {
  inputColumn?: string;
  expectedColumn?: string;
  system?: string;
}

export interface EvaluationFlags extends ReadingFlags {
  on?: string;
  scorer?: string;
  schema?: string;
  rubric?: string;
  temperature?: string;
  maxTokens?: string;
}

const SCORER_HELP =
  'exact, normalized, contains, regex[:PATTERN], number[:TOLERANCE], json[:FIELD,…], valid_json, json_schema, tool_call, ' +
  'f1, likelihood, reward:ID, judge:ID or http:NAME (default: what suits the answers)';

export function addReadingOptions(command: Command): Command {
  return command
    .option('--input-column <name>', "the file's column or key of what the model is asked")
    .option('--expected-column <name>', 'that of the answer that it should give')
    .option('--system <text>', 'a system message for the examples that have none');
}

export function addEvaluationOptions(command: Command, { isOptional = false } = {}): Command {
  return addReadingOptions(
    command
      .addOption(
        new Option('--on <set>', 'a file of examples, or a stored set as NAME[@VERSION]').makeOptionMandatory(
          !isOptional,
        ),
      )
      .option('--scorer <scorer>', SCORER_HELP)
      .option('--schema <file>', 'the JSON schema for json_schema')
      .option('--rubric <text>', 'for judge: what a good reply is')
      .option('--temperature <number>', 'of the answers (default: 0)')
      .option('--max-tokens <count>', 'an answer that is longer counts as failed'),
  );
}

export const REPORT_HELP = 'also write it as Markdown, for a pull request';
