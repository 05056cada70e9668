import type { ColumnDefinitionBuilder } from 'kysely';

export const required = (column: ColumnDefinitionBuilder): ColumnDefinitionBuilder => column.notNull();
export const submission = (column: ColumnDefinitionBuilder): ColumnDefinitionBuilder =>
  column.notNull().references('submissions.id');
