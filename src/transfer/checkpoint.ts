import { hash } from 'node:crypto';
import { ignoreErrorKinds } from '../common/errors.ts';
import { metadataPaths, readDocument, writeDocument } from '../repository/metadata-files.ts';
import { listFilesRecursively } from '../store/reading.ts';
import type { ResumePoint, Store } from '../store/store.ts';
import type { CheckState } from './file-check.ts';

interface CheckpointDocument {
  /** The destination path of the upload. */
  path: string;
  /** Identifies the source bytes. Parts with another origin are not reused. */
  origin: string;
  resume?: ResumePoint;
  check?: CheckState;
}

/** Records an unfinished upload. It is written before the upload starts, so that no upload is leaked. */
export class Checkpoint {
  private readonly store: Store;
  private readonly path: string;
  private readonly origin: string;
  private readonly checkpointPath: string;

  constructor(store: Store, target: string, path: string, origin: string) {
    this.store = store;
    this.path = path;
    this.origin = origin;
    this.checkpointPath = `${metadataPaths.checkpoints(target)}/${hash('sha1', path)}.json`;
  }

  async begin(): Promise<Pick<CheckpointDocument, 'resume' | 'check'>> {
    const saved = await ignoreErrorKinds(readDocument<CheckpointDocument>(this.store, this.checkpointPath), 'damaged');
    if (saved?.origin === this.origin) return saved;
    await this.save();
    return {};
  }

  async save(resume?: ResumePoint, check?: CheckState): Promise<void> {
    await writeDocument(this.store, this.checkpointPath, {
      path: this.path,
      origin: this.origin,
      resume,
      check,
    } satisfies CheckpointDocument);
  }

  /** Also aborts uploads of the same file by dead or superseded attempts. */
  async end(): Promise<void> {
    await ignoreErrorKinds(this.store.abortUploads(this.path), 'denied');
    await ignoreErrorKinds(this.store.remove([this.checkpointPath]), 'denied');
  }
}

/** Deletes everything that exports to `target` have staged. */
export async function clearStaging(store: Store, target: string): Promise<void> {
  for (const { path } of await listFilesRecursively(store, metadataPaths.checkpoints(target))) {
    const checkpoint = await ignoreErrorKinds(readDocument<CheckpointDocument>(store, path), 'damaged');
    if (checkpoint) await ignoreErrorKinds(store.abortUploads(checkpoint.path), 'denied');
  }
  await store.removeDirectory(metadataPaths.staging(target));
}
