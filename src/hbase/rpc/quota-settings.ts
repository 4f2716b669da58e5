// The quotas that a cluster defines. No RPC lists them, so they are read from hbase:quota, as HBase's own client does.
import { hbase } from '../../generated/hbase.js';
import { stripMagic } from '../snapshot/decode.ts';
import { encodeTableName } from '../snapshot/layout.ts';
import type { Admin } from './admin.ts';
import { iterateCells } from './key-values.ts';
import { LiveTable } from './live-table.ts';
import { describeScope, type MetadataScope } from './metadata-scope.ts';
import { MASTER } from './methods.ts';

const { ThrottleType } = hbase.SetQuotaRequest;
const { TimeUnit, Scope: ThrottleScope } = hbase.TimedQuota;
const { Policy } = hbase.SpaceQuota;

/** One limit. The names are those of HBase's enums. */
export interface Quota {
  /** The one user, or the region server, that the quota applies to. */
  user?: string;
  regionServer?: string;
  type: keyof typeof ThrottleType | 'SPACE' | 'GLOBAL_BYPASS';
  /** In decimal, because it can exceed 2^53. */
  limit?: string;
  timeUnit?: keyof typeof TimeUnit;
  throttleScope?: keyof typeof ThrottleScope;
  violationPolicy?: keyof typeof Policy;
}

const QUOTA_TABLE = 'hbase:quota';

/** Returns a lookup of all quotas, or undefined if quotas were never enabled. Requires READ on hbase:quota. */
export async function readQuotas(admin: Admin): Promise<((scope: MetadataScope) => Quota[]) | undefined> {
  if (!(await admin.getTableState(QUOTA_TABLE))) return undefined;
  const quotasByScope = new Map<string, Quota[]>();
  const scan = { columns: [{ family: Buffer.from('q') }] };
  for await (const cells of new LiveTable(admin.cluster, QUOTA_TABLE).scan('', '', scan)) {
    for (const { row, qualifier, value } of iterateCells(cells)) {
      const key = parseKey(row.toString(), qualifier.toString());
      if (!key) continue;
      const { user, regionServer } = key;
      const quotas = decodeQuotas(value).map((quota) => ({ user, regionServer, ...quota }));
      quotasByScope.getOrInsert(describeScope(key), []).push(...quotas);
    }
  }
  return (scope) => quotasByScope.get(describeScope(scope)) ?? [];
}

/** Leaves the quotas of other types unchanged. */
export async function setQuota(admin: Admin, { table, namespace }: MetadataScope, quota: Quota): Promise<void> {
  const { user, regionServer } = quota;
  const tableName = table === undefined ? undefined : encodeTableName(table);
  await admin.call(MASTER.setQuota, { user, regionServer, namespace, tableName, ...encodeLimit(quota) });
}

/** A row is `t.TABLE`, `n.NAMESPACE`, `r.SERVER` or `u.USER`. A user's column is `s`, `s.TABLE` or `s.NAMESPACE:`. */
function parseKey(row: string, column: string): (MetadataScope & Pick<Quota, 'user' | 'regionServer'>) | undefined {
  const [prefix, name] = [row.slice(0, 2), row.slice(2)];
  if (prefix === 'u.' && column.startsWith('s.'))
    return column.endsWith(':')
      ? { user: name, namespace: column.slice(2, -1) }
      : { user: name, table: column.slice(2) };
  if (column !== 's') return undefined;
  return { 't.': { table: name }, 'n.': { namespace: name }, 'r.': { regionServer: name }, 'u.': { user: name } }[
    prefix
  ];
}

function decodeQuotas(value: Buffer): Quota[] {
  const { throttle, space, bypassGlobals } = hbase.Quotas.decode(stripMagic(value));
  const quotas = Object.entries(throttle ?? {}).flatMap(([field, timed]): Quota[] => {
    const type = ThrottleType[Number(field.slice('type'.length))] as Quota['type'] | undefined;
    if (!type) return [];
    const { limit, timeUnit, scope } = timed as hbase.TimedQuota;
    const throttleScope = ThrottleScope[scope ?? ThrottleScope.MACHINE] as Quota['throttleScope'];
    return [{ type, limit: String(limit), timeUnit: TimeUnit[timeUnit] as Quota['timeUnit'], throttleScope }];
  });
  if (space?.policy && !space.remove) {
    const violationPolicy = Policy[space.policy] as Quota['violationPolicy'];
    quotas.push({ type: 'SPACE', limit: String(space.limit), violationPolicy });
  }
  if (bypassGlobals) quotas.push({ type: 'GLOBAL_BYPASS' });
  return quotas;
}

function encodeLimit(quota: Quota): hbase.SetQuotaRequest.$Properties {
  const { type, timeUnit = 'SECONDS', throttleScope = 'MACHINE', violationPolicy } = quota;
  // The encoder accepts a decimal string, which its types omit.
  const limit = quota.limit as unknown as number;
  if (type === 'GLOBAL_BYPASS') return { bypassGlobals: true };
  if (type === 'SPACE') return { space: { quota: { limit, policy: violationPolicy && Policy[violationPolicy] } } };
  const timed = { limit, timeUnit: TimeUnit[timeUnit], scope: ThrottleScope[throttleScope] };
  return { throttle: { type: ThrottleType[type], quota: timed } };
}
