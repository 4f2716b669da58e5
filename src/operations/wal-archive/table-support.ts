import { SnapferryError } from '../../common/errors.ts';
import type { TableSchema } from '../../hbase/snapshot/schema.ts';
import { type Family, parseFamilies } from '../../rows/scan/table.ts';

export function getFamilies(table: string, schema: TableSchema): Family[] {
  return parseFamilies(schema, (reason) => new SnapferryError('refused', `In table ${table}, ${reason}.`));
}

export function isEncryptedTable({ families }: TableSchema): boolean {
  return families.some(({ settings }) => settings.ENCRYPTION);
}

/** Why a replay of the table's WAL entries would not be exact. */
export function findUnsupportedSetting(table: string, schema: TableSchema): string | undefined {
  if (schema.settings.DURABILITY?.toUpperCase() === 'SKIP_WAL')
    return `Table ${table} has DURABILITY SKIP_WAL, so its writes are not logged.`;
  const family = getFamilies(table, schema).find(({ newVersionBehavior }) => newVersionBehavior);
  return (
    family && `Family ${family.name} of table ${table} has NEW_VERSION_BEHAVIOR, which a bulk load does not preserve.`
  );
}
