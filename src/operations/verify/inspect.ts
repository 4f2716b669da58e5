import { addFile, createEmptyTotals, type FileTotals } from '../../common/transfer-stats.ts';
import type { SnapshotDescription } from '../../hbase/snapshot/description.ts';
import { ARCHIVE } from '../../hbase/snapshot/layout.ts';
import { readManifest } from '../../hbase/snapshot/manifest.ts';
import type { TableSchema } from '../../hbase/snapshot/schema.ts';
import { openSnapshot } from '../../hbase/snapshot/snapshot.ts';
import {
  type BackupHealth,
  type FileError,
  getBackupHealth,
  getFileError,
  pickWorseError,
} from '../../repository/backup-health.ts';
import { describeFileMismatch, listFileStates } from '../../repository/file-states.ts';
import { type BackupRecord, readRecord } from '../../repository/record.ts';
import { computeSnapshotIdentity } from '../../repository/snapshot-directory.ts';
import type { Store } from '../../store/store.ts';

export interface InspectedFile {
  path: string;
  size?: number;
  state: 'live' | 'mob' | 'archive' | 'missing' | 'wrong-size';
}

export interface SnapshotInfo extends SnapshotDescription {
  schema?: TableSchema;
  /** Regions that hold rows: no split parents, replicas or MOB region. */
  regions: number;
  /** Each distinct file counts once, those behind links and references too. */
  total: FileTotals;
  byState: Record<InspectedFile['state'], FileTotals>;
  /** Present if snapferry exported this snapshot here. */
  record?: BackupRecord;
  /** Present with `record`. */
  health?: BackupHealth;
}

export async function inspectSnapshot(
  store: Store,
  name: string,
  onFile?: (file: InspectedFile) => void,
): Promise<SnapshotInfo> {
  const snapshot = await openSnapshot(store, name);
  const regions = new Set<string>();
  let schema: TableSchema | undefined;
  for await (const entry of readManifest(snapshot)) {
    if ('schema' in entry) schema = entry.schema;
    else if (entry.region.role === 'rows') regions.add(entry.region.encodedName);
  }

  const found = await readRecord(store, name);
  const record = found && found.identity === (await computeSnapshotIdentity(snapshot)) ? found : undefined;
  let fileError: FileError | undefined;
  const total = createEmptyTotals();
  const byState = {
    live: createEmptyTotals(),
    mob: createEmptyTotals(),
    archive: createEmptyTotals(),
    missing: createEmptyTotals(),
    'wrong-size': createEmptyTotals(),
  };
  for await (const page of listFileStates(snapshot, [{ store, withReceipts: record !== undefined }])) {
    for (const fileState of page) {
      const file = fileState.inRoots[0]?.file;
      fileError = pickWorseError(fileError, getFileError(fileState, fileState.inRoots[0] ?? {}));
      let state: InspectedFile['state'] = 'live';
      if (!file) state = 'missing';
      else if (describeFileMismatch(fileState, { file })) state = 'wrong-size';
      else if (file.path.startsWith(`${ARCHIVE}/`)) state = 'archive';
      else if (file.path.startsWith('mobdir/')) state = 'mob';
      for (const totals of [total, byState[state]]) addFile(totals, file?.size ?? 0);
      onFile?.({ path: fileState.path, size: file?.size, state });
    }
  }

  return {
    ...snapshot.description,
    schema,
    regions: regions.size,
    total,
    byState,
    record,
    health: record && getBackupHealth(snapshot.description.creationTime, record, fileError),
  };
}
