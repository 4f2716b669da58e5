import type { Store } from '../store/store.ts';
import { metadataPaths, writeDocument } from './metadata-files.ts';
import { type BackupRecord, readRecord } from './record.ts';

export async function writeRecord(store: Store, record: BackupRecord): Promise<void> {
  const { renderBackupPage } = await import('./record-page.ts');
  await Promise.all([
    writeDocument(store, metadataPaths.record(record.snapshot), record),
    store.write(metadataPaths.recordPage(record.snapshot), Buffer.from(renderBackupPage(record)), { replace: true }),
  ]);
}

/** Marks a backup as damaged. Without `damageScope`, only a new export of it clears the mark. */
export async function recordDamage(store: Store, name: string, damageScope?: 'files'): Promise<void> {
  const record = await readRecord(store, name);
  if (record?.passed || (record?.damageScope && !damageScope))
    await writeRecord(store, { ...record, passed: false, damageFoundAt: new Date().toISOString(), damageScope });
}

/** Call after every byte of a backup was read without an error. */
export async function clearRepairedDamage(store: Store, name: string): Promise<void> {
  const record = await readRecord(store, name);
  if (record?.damageScope === 'files')
    await writeRecord(store, { ...record, passed: true, damageFoundAt: undefined, damageScope: undefined });
}
