import pMap from 'p-map';
import { openSnapshot } from '../../hbase/snapshot/snapshot.ts';
import { Catalog } from '../../rows/scan/catalog.ts';
import { FileOpener, OPEN_CONCURRENCY } from '../../rows/scan/file-opener.ts';
import type { RowRange } from '../../rows/scan/keys.ts';
import { getStoredSequenceId } from '../../rows/scan/region-scan.ts';
import type { RegionFile, RegionFiles } from '../../rows/scan/table.ts';
import type { Store } from '../../store/store.ts';

/** A region of a snapshot has each edit of a family up to that family's id. A family without files has no id. */
export interface SequenceLimits extends RowRange {
  ids: [family: string, sequenceId: number][];
}

/** `row` is in hex. */
export type SequenceLimitReader = (snapshot: string, row: string) => Promise<SequenceLimits>;

/** Opens only the files of the regions that it is asked for. */
export function createSequenceLimitReader(store: Store): SequenceLimitReader {
  const catalogs = new Map<string, Promise<Catalog>>();
  const opener = new FileOpener(store);
  return async (snapshot, row) => {
    const catalog = await catalogs.getOrInsertComputed(snapshot, async () =>
      Catalog.open(await openSnapshot(store, snapshot)),
    );
    const { table } = await catalog.loadSection({ startRow: row, stopRow: `${row}00` });
    const { startRow, stopRow, files } = table.regions[0] as RegionFiles;
    const ids = new Map<string, number>();
    const addFile = async (file: RegionFile): Promise<void> => {
      const id = file.size === 0 ? undefined : getStoredSequenceId(file, await opener.open(file.path, file.size));
      if (id !== undefined) ids.set(file.family, Math.max(id, ids.get(file.family) ?? id));
    };
    await pMap(files, addFile, { concurrency: OPEN_CONCURRENCY });
    return { startRow, stopRow, ids: [...ids] };
  };
}
