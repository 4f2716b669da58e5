import type { hbase } from '../../generated/hbase.js';

export interface TableSchema {
  /** Attributes and configuration together, as text. An absent key has HBase's default. */
  settings: Record<string, string>;
  families: FamilySchema[];
}

export interface FamilySchema {
  name: string;
  settings: Record<string, string>;
}

export function isMobFamily({ settings }: FamilySchema): boolean {
  return settings.IS_MOB?.toUpperCase() === 'TRUE';
}

const TRACKER_KEY = 'hbase.store.file-tracker.impl';

/** Whether any family has a store file tracker that keeps a file list, such as FILE or MIGRATION. */
export function hasListedStoreFiles({ settings, families }: TableSchema): boolean {
  return families.some(
    (family) =>
      !/^default/i.test((family.settings[TRACKER_KEY] ?? settings[TRACKER_KEY] ?? 'DEFAULT').replace(/.*\./, '')),
  );
}

export function toSchema(message: hbase.TableSchema.$Properties): TableSchema {
  return {
    settings: parseSettings(message),
    families: (message.columnFamilies ?? []).map((family) => ({
      name: decodeText(family.name),
      settings: parseSettings(family),
    })),
  };
}

function parseSettings(
  owner: Pick<hbase.TableSchema.$Properties, 'attributes' | 'configuration'>,
): Record<string, string> {
  return Object.fromEntries([
    ...(owner.attributes ?? []).map(({ first, second }) => [decodeText(first), decodeText(second)]),
    ...(owner.configuration ?? []).map(({ name, value }) => [name, value]),
  ]);
}

function decodeText(bytes: Uint8Array): string {
  return Buffer.from(bytes).toString();
}
