// Reads what a backup stores of its cluster: namespaces, ACLs and quotas.
import pMap from 'p-map';
import { hasKind } from '../../common/errors.ts';
import { readAcl } from '../../hbase/rpc/acl.ts';
import type { Admin } from '../../hbase/rpc/admin.ts';
import type { MetadataScope } from '../../hbase/rpc/metadata-scope.ts';
import { listNamespaceNames, readNamespaces } from '../../hbase/rpc/namespaces.ts';
import { type Quota, readQuotas } from '../../hbase/rpc/quota-settings.ts';
import type { BackupMetadata } from '../../repository/backup-metadata.ts';

interface SharedMetadata extends Pick<BackupMetadata, 'namespaces' | 'cluster'> {
  getQuotas(scope: MetadataScope): Quota[];
  unread: string[];
}

const NAMESPACE_CONCURRENCY = 8;
const CACHE_TIMEOUT_MS = 60_000;
const MAX_NAMES_LISTED = 5;

/** By run. Otherwise each of its tables would cost a request for every namespace. */
const sharedByRun = new Map<string, SharedMetadata>();

/** `unread` describes each part that the cluster did not let this user read. */
export async function readClusterMetadata(
  admin: Admin,
  table: string,
  runId: string,
): Promise<{ metadata: BackupMetadata; unread: string[] }> {
  let shared = sharedByRun.get(runId);
  if (!shared) {
    shared = await readSharedMetadata(admin);
    sharedByRun.set(runId, shared);
    setTimeout(() => sharedByRun.delete(runId), CACHE_TIMEOUT_MS).unref();
  }
  const { namespaces, cluster, getQuotas } = shared;
  const unread = [...shared.unread];
  const acl = await readOrReport(readAcl(admin, { table }), unread, "the table's ACL", 'A on the table');
  return { metadata: { table: { acl: acl ?? [], quotas: getQuotas({ table }) }, namespaces, cluster }, unread };
}

async function readSharedMetadata(admin: Admin): Promise<SharedMetadata> {
  const unread: string[] = [];
  // A namespace that is created or deleted between the calls is not mistaken for one that is hidden from the user.
  const namesBefore = await listNamespaceNames(admin);
  const settingsByName = await readNamespaces(admin);
  const names = (await listNamespaceNames(admin)).filter(
    (name) => name !== 'hbase' && (settingsByName.has(name) || namesBefore.includes(name)),
  );
  const hiddenNames = names.filter((name) => !settingsByName.has(name));
  if (hiddenNames.length > 0) {
    const list = `${hiddenNames.slice(0, MAX_NAMES_LISTED).join(', ')}${hiddenNames.length > MAX_NAMES_LISTED ? ', ...' : ''}`;
    unread.push(`the settings and ACLs of the namespaces ${list} (requires global A)`);
  }
  const getQuotas = (await readOrReport(readQuotas(admin), unread, 'the quotas', 'R on hbase:quota')) ?? (() => []);
  const readScopeAcl = async (scope: MetadataScope, part: string): Promise<BackupMetadata['table']['acl']> =>
    (await readOrReport(readAcl(admin, scope), unread, part, 'global A')) ?? [];
  const cluster = { acl: await readScopeAcl({}, 'the global ACL'), quotas: getQuotas({}) };
  const namespaces = await pMap(
    names,
    async (name) => ({
      name,
      settings: settingsByName.get(name),
      acl: settingsByName.has(name) ? await readScopeAcl({ namespace: name }, "the namespaces' ACLs") : [],
      quotas: getQuotas({ namespace: name }),
    }),
    { concurrency: NAMESPACE_CONCURRENCY },
  );
  return { namespaces, cluster, getQuotas, unread: [...new Set(unread)] };
}

/** The rows are backed up even if a part of the metadata cannot be read. */
async function readOrReport<Value>(
  reading: Promise<Value>,
  unread: string[],
  part: string,
  permission: string,
): Promise<Value | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (!hasKind(error, 'denied', 'refused', 'not-found', 'damaged')) throw error;
    unread.push(`${part} (${error.kind === 'denied' ? `requires ${permission}` : error.message})`);
    return undefined;
  }
}
