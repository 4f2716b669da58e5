import { ignoreErrorKinds } from '../../common/errors.ts';
import { CELL_STRIDE, CellBlock } from '../../hbase/hfile/cell-block.ts';
import { DataBlockReader } from '../../hbase/hfile/data-block-reader.ts';
import { parseTableName } from '../../hbase/snapshot/layout.ts';
import { resolveStoreFilePath } from '../../hbase/snapshot/store-file.ts';
import type { LogGap } from '../../repository/wal/log-state.ts';
import { FileOpener } from '../../rows/scan/file-opener.ts';
import { CHUNK_BYTES } from '../../store/large-chunks.ts';
import type { Store } from '../../store/store.ts';
import { createMissingEditsGap, type FlushInspection, type UnexplainedIds } from './continuity.ts';

/** A flushed cell keeps its sequence id, which shows whether ids without a WAL entry were writes. In doubt they were. */
export async function inspectFlush(
  clusterRoot: Store,
  table: string,
  { region, files, ids }: FlushInspection,
): Promise<LogGap[]> {
  const written = new Set<UnexplainedIds>();
  for (const [family, names] of Object.entries(files)) {
    for (const name of names) {
      const path = resolveStoreFilePath(parseTableName(table), region, family, name);
      const found = await ignoreErrorKinds(findWrittenIds(clusterRoot, path, ids), 'damaged', 'undecodable');
      for (const each of found ?? ids) written.add(each);
    }
  }
  return [...written].map((each) => createMissingEditsGap(region, each));
}

async function findWrittenIds(store: Store, path: string, ids: UnexplainedIds[]): Promise<Set<UnexplainedIds>> {
  const hfile = await new FileOpener(store).open(path);
  if (!hfile.info.format.hasSequenceIds) return new Set(ids);
  const reader = new DataBlockReader(hfile, 0, hfile.dataEnd, { chunkBytes: CHUNK_BYTES });
  const [block, written] = [new CellBlock(), new Set<UnexplainedIds>()];
  try {
    while (await reader.next(block)) {
      for (let cell = 0; cell < block.end; cell += CELL_STRIDE) {
        const id = block.getSequenceId(cell);
        for (const each of ids) if (id >= each.firstId && id <= each.lastId) written.add(each);
      }
    }
    return written;
  } finally {
    await reader.close();
  }
}
