import {
  OperationNodeTransformer,
  type KyselyPlugin,
  type PrimitiveValueListNode,
  type ValueNode,
  sql,
  type RawBuilder,
  type SqlBool,
} from 'kysely';

const storable = (value: unknown): unknown => (typeof value === 'string' ? value.replaceAll('\0', '\uFFFD') : value);

class NulReplacer extends OperationNodeTransformer {
  protected override transformValue(node: ValueNode): ValueNode {
    return { ...node, value: storable(node.value) };
  }

  protected override transformPrimitiveValueList(node: PrimitiveValueListNode): PrimitiveValueListNode {
    return { ...node, values: node.values.map(storable) };
  }
}

const replacer = new NulReplacer();

/** PostgreSQL refuses text with a NUL, and libsql reads it only up to there. Both get U+FFFD. JSON escapes its own. */
export const withoutNul: KyselyPlugin = {
  transformQuery: ({ node, queryId }) => replacer.transformNode(node, queryId),
  transformResult: ({ result }) => Promise.resolve(result),
};

/** Whether the column holds the text, in any case of its ASCII letters. */
export function contains(column: string, text: string): RawBuilder<SqlBool> {
  const pattern = text.replace(/[!%_]/g, '!$&');
  return sql<SqlBool>`lower(${sql.ref(column)}) like lower(${`%${pattern}%`}) escape '!'`;
}

/** As it stands inside a JSON string. */
export function inJson(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}
