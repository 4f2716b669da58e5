import { setMaxListeners } from 'node:events';
import pMap from 'p-map';
import { hasCode, ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import { forEachSettled } from '../../common/for-each.ts';
import { addFile, createEmptyTotals } from '../../common/transfer-stats.ts';
import { isExpired } from '../../hbase/snapshot/description.ts';
import { parseTableDirectory } from '../../hbase/snapshot/layout.ts';
import { checkUnchanged, openSnapshot } from '../../hbase/snapshot/snapshot.ts';
import { type FileError, getBackupHealth, getFileError } from '../../repository/backup-health.ts';
import { getBackupMetadataPath, readBackupMetadata } from '../../repository/backup-metadata.ts';
import { createAlteredManifestError, isManifestAltered, readMatchingRecord } from '../../repository/backups.ts';
import { type FileStateInRoot, listFileStates } from '../../repository/file-states.ts';
import { ReceiptLog } from '../../repository/receipt-log.ts';
import { getVerificationTime, type Receipt, writeReceipts } from '../../repository/receipts.ts';
import { readRecord } from '../../repository/record.ts';
import { recordDamage } from '../../repository/write-record.ts';
import type { Store } from '../../store/store.ts';
import { recordCorruption } from '../../transfer/record-corruption.ts';
import { createThrottledStore } from '../../transfer/throttle.ts';
import { BATCH_FILE_CONCURRENCY, type TransferLimiter } from '../../transfer/transfer-limiter.ts';
import { type LocatedFile, verifyFile } from '../../transfer/verify-file.ts';
import { createVerifyStats, MAX_LISTED_PROBLEMS, type SnapshotSummary } from './types.ts';

/** S3 Intelligent-Tiering archives no object that was written or read more recently. */
const MIN_ARCHIVE_AGE_MS = 90 * 86_400_000;

export interface ReadOptions {
  limiter: TransferLimiter;
  signal?: AbortSignal;
  /** The directory of the receipts that record which files were read. */
  receiptGroup: string;
  onProgress?(): void;
}

/** Checks the files of one snapshot, and records each problem in the root as soon as it is found. */
export class SnapshotVerifier {
  readonly stats = createVerifyStats();
  /** Complete when `listFiles` has ended. */
  readonly summary: SnapshotSummary;
  /** The directories of the tables that hold the listed files. */
  readonly tables = new Set<string>();
  private readonly store: Store;
  private readonly name: string;
  private recordingDamage?: Promise<unknown>;

  constructor(store: Store, name: string) {
    this.store = store;
    this.name = name;
    this.summary = {
      snapshot: name,
      root: store.url,
      expired: false,
      ...createEmptyTotals(),
      filesWithoutReceipt: 0,
      warnings: [],
    };
  }

  /** Yields the files that can be read, and counts the others as problems. With `deep`, it yields corrupt ones too. */
  async *listFiles(deep: boolean): AsyncGenerator<LocatedFile> {
    const { store, name, summary } = this;
    try {
      const snapshot = await openSnapshot(store, name);
      const { creationTime } = snapshot.description;
      const record = await readMatchingRecord(store, name, creationTime);
      if (await isManifestAltered(snapshot, record)) {
        await checkUnchanged(snapshot);
        throw createAlteredManifestError(name);
      }
      summary.expired = isExpired(snapshot.description);
      const { fault } = getBackupHealth(creationTime, record, undefined);
      if (fault) summary.warnings.push(`${name} does not count as a good backup. ${fault}`);

      for await (const page of listFileStates(snapshot, [{ store, withReceipts: true }])) {
        if (!deep)
          await pMap(page, ({ inRoots: [inRoot = {}] }) => this.resolveArchiveState(inRoot), { concurrency: 32 });
        for (const {
          path,
          size,
          inRoots: [{ file, receipt } = {}],
        } of page) {
          addFile(summary, size ?? file?.size ?? 0);
          this.tables.add(parseTableDirectory(path));
          if (!receipt?.from.length) summary.filesWithoutReceipt++;
          const error = getFileError({ path, size }, { file, receipt });
          if (error && !(deep && error.kind === 'corrupt')) await this.addError(error, file?.path ?? path);
          else if (file) yield { path, file, receipt };
        }
      }
    } catch (error) {
      throw hasCode(error, 'archived') ? new SnapferryError('damaged', error.message, error.hint) : error;
    }
  }

  /** A corrupt metadata file is a problem, but is not recorded as damage: the rows can still be restored. */
  async checkMetadata(): Promise<void> {
    const { store, name, stats } = this;
    const { creationTime } = (await openSnapshot(store, name)).description;
    const record = await readMatchingRecord(store, name, creationTime);
    if (!record?.metadataSha256 || (await ignoreErrorKinds(readBackupMetadata(store, record), 'damaged'))) return;
    const reason = "it is missing, or does not match the checksum in the backup's record";
    if (stats.damaged.count++ < MAX_LISTED_PROBLEMS)
      stats.damaged.first.push({ path: getBackupMetadataPath(name), reason });
  }

  async readFiles(files: Iterable<LocatedFile> | AsyncIterable<LocatedFile>, options: ReadOptions): Promise<void> {
    const { limiter, signal, receiptGroup, onProgress } = options;
    const { store, name, stats } = this;
    // Every file in flight adds a listener.
    if (signal) setMaxListeners(0, signal);
    const throttledStore = createThrottledStore(store, limiter.throttle, signal);
    const hasRecord = (await readRecord(store, name)) !== undefined;
    const log = new ReceiptLog<Receipt>(store, (_, receipts) =>
      ignoreErrorKinds(writeReceipts(store, receipts, receiptGroup), 'denied'),
    );

    await forEachSettled(files, BATCH_FILE_CONCURRENCY, async (located) => {
      let countedBytes = 0;
      const countBytes = (offset: number): void => {
        stats.done.bytes += offset - countedBytes;
        countedBytes = offset;
        onProgress?.();
      };
      const { error, receipt } = await limiter.runWithSlot(located.file.size, signal, () =>
        verifyFile(throttledStore, located, countBytes),
      );
      stats.done.files++;
      if (error?.kind === 'corrupt' && !(await recordCorruption(store, name, located)))
        stats.hasUnrecordedDamage = true;
      if (error) await this.addError(error, located.file.path);
      else if (receipt && (hasRecord || located.receipt)) await log.add(receipt);
    });
    await log.flush();
  }

  private async addError({ kind, reason }: FileError, path: string): Promise<void> {
    const { damaged } = this.stats;
    if (damaged.count++ < MAX_LISTED_PROBLEMS) damaged.first.push({ path, reason });
    // An archived file is intact, and readable again after a restore in S3.
    if (kind === 'archived') return;
    this.recordingDamage ??= ignoreErrorKinds(recordDamage(this.store, this.name, 'files'), 'denied');
    await this.recordingDamage;
  }

  private async resolveArchiveState(inRoot: FileStateInRoot): Promise<void> {
    const { file } = inRoot;
    if (file?.archiveState === 'unknown' && Date.now() - getVerificationTime(inRoot) > MIN_ARCHIVE_AGE_MS)
      inRoot.file = await this.store.stat(file.path);
  }
}
