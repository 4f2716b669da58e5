import type { Snapshot } from '../../hbase/snapshot/snapshot.ts';
import type { MobFileUse } from './snapshot-source.ts';

/** Finds the MOB files that a snapshot's cells reference. The scanner is imported lazily: few exports need it. */
export async function findSnapshotMobFiles(snapshot: Snapshot): Promise<MobFileUse[]> {
  const [{ ALL_ROWS }, { findMobFiles }, { readTable }] = await Promise.all([
    import('./keys.ts'),
    import('./snapshot-source.ts'),
    import('./table.ts'),
  ]);
  return findMobFiles(snapshot.store, await readTable(snapshot), ALL_ROWS, Date.now());
}
