import { hash } from 'node:crypto';
import { ignoreErrorKinds } from '../../common/errors.ts';
import type { BackupRecord, SourceCluster } from '../../repository/record.ts';
import { readIfPresent } from '../../store/reading.ts';
import type { Store } from '../../store/store.ts';

const UUID_PATTERN = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/i;

/** The cluster that took a snapshot. A copy of a backup inherits it from that backup's `record`. */
export async function readSourceCluster(store: Store, record: BackupRecord | undefined): Promise<SourceCluster> {
  if (record) return record.sourceCluster ?? { root: record.source };
  const idFile = await ignoreErrorKinds(readIfPresent(store, 'hbase.id'), 'denied');
  // HBase has written this file in two encodings, both around the same UUID.
  const id = idFile && (UUID_PATTERN.exec(idFile.toString('latin1'))?.[0] ?? hash('md5', idFile));
  return { id, root: store.url };
}
