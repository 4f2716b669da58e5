import { hasKind, SnapferryError } from '../../common/errors.ts';
import { Admin, NO_TTL } from './admin.ts';
import type { LiveTable } from './live-table.ts';

/** Precedes any write that overwrites, hides or deletes live cells. Concurrent and repeated calls share one snapshot. */
export async function takeSafetySnapshot(table: LiveTable, name: string): Promise<void> {
  try {
    await new Admin(table.cluster).takeSnapshot({ name, table: table.name, ttlSeconds: NO_TTL }, name);
  } catch (error) {
    if (!hasKind(error, 'denied')) throw error;
    throw new SnapferryError(
      'denied',
      `Writing would overwrite, hide or delete cells of table ${table.name}, and the safety snapshot was denied. ${error.message}`,
      `In the HBase shell: grant 'USER', 'RWCA', '${table.name}'. To write without a snapshot, add --no-safety-snapshot.`,
    );
  }
}
