import { SnapferryError } from '../common/errors.ts';
import type { ClusterAddress } from '../hbase/rpc/address.ts';
import { Admin, NO_TTL, type SnapshotRequest } from '../hbase/rpc/admin.ts';
import { Cluster } from '../hbase/rpc/cluster.ts';
import { findClusterRoot } from '../hbase/rpc/cluster-root.ts';
import { checkSnapshotNameUnused, selectTables } from '../operations/backup/select-tables.ts';
import type { TableSelection } from '../operations/backup/types.ts';
import {
  type Attempt,
  CLUSTER_CONTACT_TIMEOUT_SECONDS,
  defineActivity,
  type WithEnvelope,
} from './runtime/define-activity.ts';

type ClusterInput<Fields = object> = WithEnvelope<{ cluster: ClusterAddress } & Fields>;

export function createAdmin({ cluster }: { cluster: ClusterAddress }, { signal, reportWaitReason }: Attempt): Admin {
  return new Admin(new Cluster(cluster, signal, reportWaitReason), reportWaitReason);
}

export function createBackupActivities() {
  return {
    /** `name` is that of the snapshot to take, which must not exist yet. */
    findTables: defineActivity(async (input: ClusterInput<TableSelection & { name?: string }>, attempt) => {
      const admin = createAdmin(input, attempt);
      const tables = await selectTables(admin, input);
      if (input.name !== undefined && tables.length > 1)
        throw new SnapferryError('usage', `--name requires one table; ${tables.length} matched.`);
      if (input.name !== undefined) await checkSnapshotNameUnused(admin, input.name);
      return { tables, url: admin.cluster.url };
    }, CLUSTER_CONTACT_TIMEOUT_SECONDS),

    findClusterRoot: defineActivity(
      (input: ClusterInput, attempt) => findClusterRoot(createAdmin(input, attempt).cluster),
      CLUSTER_CONTACT_TIMEOUT_SECONDS,
    ),

    /** `neverExpires` overrides the cluster's default TTL. */
    takeSnapshot: defineActivity((input: ClusterInput<SnapshotRequest & { neverExpires?: true }>, attempt) =>
      createAdmin(input, attempt).takeSnapshot(
        input.neverExpires ? { ...input, ttlSeconds: NO_TTL } : input,
        `${input.run.id} ${input.name}`,
      ),
    ),

    hasSnapshot: defineActivity(
      async (input: ClusterInput<{ name: string }>, attempt) =>
        (await createAdmin(input, attempt).findSnapshot(input.name)) !== undefined,
    ),

    /** Keeps a snapshot of that name that belongs to another table. */
    dropSnapshot: defineActivity(async (input: ClusterInput<{ name: string; table: string }>, attempt) => {
      const admin = createAdmin(input, attempt);
      if ((await admin.awaitSnapshot(input.name))?.table === input.table) await admin.deleteSnapshot(input.name);
    }),
  };
}
