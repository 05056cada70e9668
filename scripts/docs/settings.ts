import { z } from 'zod';
import { duration, size } from '../../domain/parsing/fields.js';
import { withClusterDefaults } from '../../domain/settings/cluster.js';

type Schema = z.core.JSONSchema.JSONSchema;

interface Setting {
  /** Such as `hardware.NAME.gpus` or `webhooks[].url`. */
  key: string;
  schema: Schema;
  required: boolean;
}

/** Every key of a settings schema, as Markdown. Throws if one has no description. */
export function settingsReference(file: z.ZodType): string {
  const topLevel = childrenOf({ key: '', schema: jsonSchemaOf(file), required: true });
  const isSection = (setting: Setting): boolean => childrenOf(setting).length > 0;
  const sections = topLevel.filter(isSection).flatMap((section) => {
    const mayBeAWord = typeof section.schema.default === 'string';
    const introduction =
      descriptionOf(section) + (mayBeAWord ? ` The default is ${code(section.schema.default)}.` : '');
    return [`## \`${section.key}\``, introduction, list(childrenOf(section))];
  });
  return ['## General', list(topLevel.filter((setting) => !isSection(setting))), ...sections].join('\n\n');
}

function jsonSchemaOf(file: z.ZodType): Schema {
  return z.toJSONSchema(file, {
    io: 'input',
    override({ zodSchema, jsonSchema }) {
      // zod leaves out the default of a field that transforms its input, as most of ours do.
      if (zodSchema instanceof z.ZodDefault) jsonSchema.default = zodSchema.def.defaultValue;
      if (Object.is(zodSchema, duration)) jsonSchema.title = 'a time';
      if (Object.is(zodSchema, size)) jsonSchema.title = 'a size';
    },
  });
}

function childrenOf({ key, schema }: Setting): Setting[] {
  const { properties = {}, required = [], items, additionalProperties } = schema;
  if (isSchema(items)) return childrenOf({ key: `${key}[]`, schema: items, required: true });
  if (isSchema(additionalProperties))
    return childrenOf({ key: `${key}.NAME`, schema: additionalProperties, required: true });
  return Object.entries(properties).map(([name, child]) => ({
    key: key ? `${key}.${name}` : name,
    schema: child as Schema,
    required: required.includes(name),
  }));
}

function isSchema(value: unknown): value is Schema {
  return typeof value === 'object' && value !== null;
}

function list(settings: Setting[]): string {
  return settings.flatMap(itemsOf).join('\n');
}

function itemsOf(setting: Setting): string[] {
  const facts = [kindOf(setting.schema), ...(setting.required ? ['required'] : []), ...defaultsOf(setting)];
  return [
    `- **\`${setting.key}\`** (${facts.join('; ')}): ${descriptionOf(setting)}`,
    ...childrenOf(setting).flatMap(itemsOf),
  ];
}

function descriptionOf({ key, schema }: Setting): string {
  if (!schema.description) throw new Error(`The setting ${key} has no description. Add .describe() to its schema.`);
  return schema.description;
}

function defaultsOf({ key, schema }: Setting): string[] {
  const inCluster = key
    .split('.')
    .reduce(
      (value, step) => (isSchema(value) ? value[step] : undefined),
      withClusterDefaults({ runtime: 'kubernetes' }),
    );
  const isEmpty = isSchema(schema.default) && Object.keys(schema.default).length === 0;
  return [
    ...(schema.default === undefined || isEmpty ? [] : [`default ${code(schema.default)}`]),
    ...(inCluster === undefined || key === 'runtime' ? [] : [`in a cluster ${code(inCluster)}`]),
  ];
}

function kindOf(schema: Schema): string {
  return new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(new Set(alternativesOf(schema)));
}

function alternativesOf(schema: Schema): string[] {
  const { title, type, anyOf, items } = schema;
  if (title) return [title];
  if (schema.enum) return schema.enum.map(code);
  if (anyOf) return anyOf.flatMap(alternativesOf);
  if (Array.isArray(type)) return type.flatMap((each: Schema['type']) => alternativesOf({ type: each }));
  switch (type) {
    case 'boolean':
      return [code(true), code(false)];
    case 'integer':
      return [`a whole number${rangeOf(schema)}`];
    case 'number':
      return [`a number${rangeOf(schema)}`];
    case 'array':
      return [isSchema(items) && items.enum ? `a list of ${kindOf(items)}` : 'a list'];
    case 'object':
      return ['a mapping'];
    default:
      return ['text'];
  }
}

function rangeOf({ minimum, exclusiveMinimum, maximum }: Schema): string {
  // zod gives every whole number the bounds of a safe integer.
  const bound = (words: string, value: unknown): string =>
    typeof value === 'number' && Math.abs(value) < Number.MAX_SAFE_INTEGER
      ? ` ${words} ${value.toLocaleString('en')}`
      : '';
  return bound('from', minimum) + bound('above', exclusiveMinimum) + bound('up to', maximum);
}

function code(value: unknown): string {
  if (typeof value === 'boolean') return value ? '`on`' : '`off`';
  return `\`${typeof value === 'string' ? value : JSON.stringify(value)}\``;
}
