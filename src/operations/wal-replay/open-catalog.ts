import type { ManifestOptions } from '../../hbase/snapshot/manifest.ts';
import { openSnapshot } from '../../hbase/snapshot/snapshot.ts';
import type { LogRange } from '../../repository/wal/recovery-point.ts';
import { Catalog } from '../../rows/scan/catalog.ts';
import type { Store } from '../../store/store.ts';

/** Opens a snapshot, and with `log` the table as that range continues it. The caller then closes `catalog.overlay`. */
export async function openSnapshotCatalog(
  store: Store,
  name: string,
  log?: LogRange,
  options?: ManifestOptions,
): Promise<Catalog> {
  const catalog = await Catalog.open(await openSnapshot(store, name), options);
  if (log) {
    const { ReplayedFiles } = await import('./replayed-files.ts');
    catalog.overlay = await ReplayedFiles.create(
      store,
      name,
      log,
      catalog.families.map((family) => family.name),
    );
  }
  return catalog;
}
