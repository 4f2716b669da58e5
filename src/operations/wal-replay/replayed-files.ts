import { randomUUID } from 'node:crypto';
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { retryIfDamaged, SnapferryError } from '../../common/errors.ts';
import { forEachSettled } from '../../common/for-each.ts';
import { type LogRange, listRangeFiles } from '../../repository/wal/recovery-point.ts';
import type { SortedFile } from '../../rows/bulk/rolling-hfile-writer.ts';
import { readExactly } from '../../rows/formats/host-files.ts';
import { callInThread } from '../../rows/threads/thread-pool.ts';
import { CHUNK_BYTES } from '../../store/large-chunks.ts';
import type { Range, Store } from '../../store/store.ts';
import { getPartitionFiles, getReplayCost } from './partitions.ts';
import { type ReplayHost, type ReplayTask, runReplayTask } from './replay-task.ts';
import { createSequenceLimitReader } from './sequence-limits.ts';

const DIRECTORY = '.replayed';
/** Below this, a worker thread takes longer to start than the replay does. */
const MIN_THREAD_COST = 2 ** 21;

/**
 * A log range as sorted HFiles, which a scan merges with the files of the base backup. They are unlinked files in TMPDIR,
 * so a reader needs no write access to the root, and a crash leaves nothing behind.
 */
export class ReplayedFiles {
  readonly files: SortedFile[] = [];
  readonly #descriptors = new Map<string, number>();

  static async create(store: Store, base: string, log: LogRange, familyNames: string[]): Promise<ReplayedFiles> {
    const replayed = new ReplayedFiles();
    const files = await listRangeFiles(store, log);
    const cost = getReplayCost(files);
    const partitionCount = Math.min(availableParallelism(), Math.ceil(cost / MIN_THREAD_COST));
    const families = familyNames.map(
      (name) => ({ name, encoding: 'NONE', compression: 'NONE', blockBytes: 2 ** 16 }) as const,
    );
    const host = replayed.#createHost(store);
    const replay = async (index: number): Promise<SortedFile[]> => {
      const partition = getPartitionFiles(files, Math.ceil(cost / partitionCount), index);
      const urls = { input: store.url, output: tmpdir() };
      const task: ReplayTask = {
        kind: 'replay',
        files: partition,
        base,
        log,
        families,
        boundaries: [],
        urls,
        scratch: `${DIRECTORY}/${randomUUID()}`,
      };
      return (
        await (partitionCount > 1
          ? callInThread<typeof runReplayTask>('runReplayTask', task, host)
          : runReplayTask(task, host))
      ).files;
    };
    try {
      await forEachSettled(Array(partitionCount).keys(), availableParallelism(), async (index) => {
        replayed.files.push(...(await retryIfDamaged(() => replay(index))));
      });
      return replayed;
    } catch (error) {
      replayed.close();
      throw error;
    }
  }

  /** Returns a store that also reads these files, under any of a root's areas. */
  addTo(store: Store): Store {
    const readLocal = this.#read.bind(this);
    async function* read(path: string, range?: Range): AsyncGenerator<Uint8Array> {
      const start = path.indexOf(`${DIRECTORY}/`);
      if (start < 0 || range?.length === undefined) return yield* store.read(path, range);
      const { chunkBytes = CHUNK_BYTES } = range;
      for (let { offset } = range, end = offset + range.length; offset < end; offset += chunkBytes)
        yield readLocal(path.slice(start), offset, Math.min(chunkBytes, end - offset));
    }
    return Object.assign(Object.create(store), { read });
  }

  close(): void {
    for (const descriptor of this.#descriptors.values()) closeSync(descriptor);
    this.#descriptors.clear();
  }

  #createHost(store: Store): ReplayHost {
    return {
      read: async (role, path, offset, length) =>
        role === 'input' ? readExactly(store, path, offset, length) : this.#read(path, offset, length),
      append: async (path, buffer, length) => {
        try {
          writeFileSync(this.#descriptors.getOrInsertComputed(path, openUnlinked), new Uint8Array(buffer, 0, length));
        } catch (error) {
          throw new SnapferryError(
            'denied',
            `The log cannot be sorted in ${tmpdir()}: ${(error as Error).message}`,
            'Set TMPDIR to a directory with space for the uncompressed log.',
          );
        }
      },
      commit: async () => {},
      getSequenceLimits: createSequenceLimitReader(store),
    };
  }

  #read(path: string, offset: number, length: number): Buffer {
    const bytes = Buffer.allocUnsafeSlow(length);
    return bytes.subarray(0, readSync(this.#descriptors.get(path) as number, bytes, 0, length, offset));
  }
}

function openUnlinked(): number {
  const path = join(tmpdir(), `snapferry-replay-${randomUUID()}`);
  const descriptor = openSync(path, 'wx+', 0o600);
  unlinkSync(path);
  return descriptor;
}
