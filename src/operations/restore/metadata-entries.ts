// How each kind of metadata is read from a cluster, compared and written.
import { SnapferryError } from '../../common/errors.ts';
import { type AclEntry, ALL_ACTIONS, grantAccess, readAcl } from '../../hbase/rpc/acl.ts';
import type { Admin } from '../../hbase/rpc/admin.ts';
import { readNamespaces, setNamespaceSettings } from '../../hbase/rpc/namespaces.ts';
import { type Quota, readQuotas, setQuota } from '../../hbase/rpc/quota-settings.ts';
import type { MetadataTarget } from './types.ts';

export interface EntryAccessor<Entry> {
  /** Equal entries, and only those, have the same description. */
  describe(entry: Entry): string;
  read(): Promise<Entry[]>;
  /** Why the target's own definition takes precedence over an entry that it lacks. Undefined if it does not. */
  findKeepReason(entry: Entry, current: Entry[]): string | undefined;
  write(entry: Entry): Promise<void>;
}

/** `originalAcl` is that of the backup's own table, if the target has it and the restore creates a copy. */
export function createAclAccessor(
  admin: Admin,
  target: MetadataTarget,
  saved: AclEntry[],
  originalAcl: AclEntry[] | undefined,
): EntryAccessor<AclEntry> {
  const describe = ({ user, actions, family, qualifier }: AclEntry): string => {
    const column = [family, qualifier].filter((part) => part !== undefined).join(':');
    return `grant of ${actions} to ${user}${family === undefined ? '' : ` on column ${column}`}`;
  };
  const savedDescriptions = new Set(saved.map(describe));
  // HBase grants every action on a new table to its creator, which is no decision of an administrator.
  const isCreatorGrant = ({ actions, family }: AclEntry): boolean =>
    target.table !== undefined && actions === ALL_ACTIONS && family === undefined;
  return {
    describe,
    read: async () => (await readAcl(admin, target)) ?? throwUnsupported(admin, 'has no AccessController'),
    findKeepReason(entry, current) {
      if (target.table === undefined && target.namespace === undefined)
        return 'A restore never grants global permissions.';
      if (target.isInUse || target.hasAcl) return 'The target already defines who has access to it.';
      if (current.some((other) => !savedDescriptions.has(describe(other)) && !isCreatorGrant(other)))
        return 'The target already defines who has access to it.';
      if (current.some((other) => other.user === entry.user && !savedDescriptions.has(describe(other))))
        return 'The user created the table, so HBase has granted it every action.';
      if (originalAcl && !originalAcl.some((other) => describe(other) === describe(entry)))
        return "The backup's own table exists on the target, and does not have this grant.";
      return undefined;
    },
    write: (entry) => grantAccess(admin, target, entry),
  };
}

export function createQuotaAccessor(admin: Admin, target: MetadataTarget): EntryAccessor<Quota> {
  const describeKey = ({ type, user, regionServer }: Quota): string =>
    `quota ${type}${user === undefined ? '' : ` for user ${user}`}${regionServer === undefined ? '' : ` for region server ${regionServer}`}`;
  const describe = (quota: Quota): string => {
    const { limit, timeUnit, throttleScope, violationPolicy } = quota;
    if (limit === undefined) return describeKey(quota);
    const unit = violationPolicy ? `bytes, then ${violationPolicy}` : `in 1 ${timeUnit} per ${throttleScope}`;
    return `${describeKey(quota)} of ${limit} ${unit}`;
  };
  return {
    describe,
    read: async () => ((await readQuotas(admin)) ?? throwUnsupported(admin, 'does not have quotas enabled'))(target),
    findKeepReason(quota, current) {
      const existing = current.find((other) => describeKey(other) === describeKey(quota));
      if (existing) return `The target has the ${describe(existing)}.`;
      return target.isInUse && target.table === undefined ? IN_USE_REASON : undefined;
    },
    write: (quota) => setQuota(admin, target, quota),
  };
}

export function createSettingAccessor(
  admin: Admin,
  { namespace = '', isInUse }: MetadataTarget,
): EntryAccessor<[key: string, value: string]> {
  const describe = ([key, value]: [string, string]): string => `setting ${key}=${value}`;
  const read = async (): Promise<[string, string][]> =>
    Object.entries((await readNamespaces(admin)).get(namespace) ?? {});
  return {
    describe,
    read,
    findKeepReason([key], current) {
      const existing = current.find(([otherKey]) => otherKey === key);
      if (existing) return `The target has the ${describe(existing)}.`;
      return isInUse ? IN_USE_REASON : undefined;
    },
    write: async (entry) => setNamespaceSettings(admin, namespace, Object.fromEntries([...(await read()), entry])),
  };
}

const IN_USE_REASON = 'It would also apply to tables that are not from this restore.';

function throwUnsupported({ cluster }: Admin, predicate: string): never {
  throw new SnapferryError('refused', `${cluster.url} ${predicate}.`);
}
