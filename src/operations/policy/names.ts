// An HBase snapshot has no field for its creator, so a policy identifies its snapshots by name.

import type { RunIdentity } from '../../common/run-identity.ts';
import type { SnapshotDescription } from '../../hbase/snapshot/description.ts';
import { buildRetainedSnapshotName, buildTemporarySnapshotName } from './types.ts';

const NAME_SUFFIX = /-\d{8}T\d{6}Z-([0-9a-f]{4})$/;

export function isRetainedSnapshot({ name, table }: SnapshotDescription, policy: string, run: RunIdentity): boolean {
  return name.replace(NAME_SUFFIX, '/') === buildRetainedSnapshotName(table, policy, run).replace(NAME_SUFFIX, '/');
}

export function isTemporarySnapshot({ name, table }: SnapshotDescription, policy: string, run: RunIdentity): boolean {
  return (
    name.replace(NAME_SUFFIX, '/$1') === buildTemporarySnapshotName(table, policy, run).replace(NAME_SUFFIX, '/$1')
  );
}
