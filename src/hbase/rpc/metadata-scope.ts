/** What an ACL or a quota applies to. With neither field, it is the entire cluster. */
export interface MetadataScope {
  table?: string;
  namespace?: string;
}

export function describeScope({ table, namespace }: MetadataScope): string {
  if (table !== undefined) return `table ${table}`;
  return namespace === undefined ? 'the cluster' : `namespace ${namespace}`;
}
