import { extendCrc32c } from '../common/chunk-crcs.ts';
import { hasKind, SnapferryError } from '../common/errors.ts';
import { BlockChecker } from '../hbase/hfile/block-checker.ts';
import { readStoreFile } from '../hbase/snapshot/locate.ts';
import type { FileInfo, Store } from '../store/store.ts';

export interface CheckState {
  offset: number;
  crc32c: number;
  blocks?: ReturnType<BlockChecker['getState']>;
  /** For a plain file: the state of the store's native checksum. */
  native?: string;
  /** For a plain file: its store has verified every byte so far. */
  isVerified?: boolean;
  damage?: string;
}

/** Checks a store file as it streams: its block checksums, and its CRC32C against the receipt. */
export class FileCheck {
  private readonly size: number;
  private readonly expectedCrc?: number;
  offset: number;
  crc32c: number;
  /** A clause that describes the first error found. */
  damage?: string;
  private readonly blocks: BlockChecker;

  constructor(size: number, expectedCrc?: number, state?: CheckState) {
    this.size = size;
    this.expectedCrc = expectedCrc;
    this.offset = state?.offset ?? 0;
    this.crc32c = state?.crc32c ?? 0;
    this.damage = state?.damage;
    this.blocks = new BlockChecker(size, state?.blocks);
  }

  update(chunk: Uint8Array): void {
    this.offset += chunk.length;
    this.crc32c = extendCrc32c(chunk, this.crc32c);
    if (this.damage) return;
    try {
      this.blocks.update(chunk);
    } catch (error) {
      if (!hasKind(error, 'damaged')) throw error;
      this.damage = error.message;
    }
    if (this.offset === this.size && this.crc32c !== (this.expectedCrc ?? this.crc32c))
      this.damage ??= 'its CRC32C does not match its receipt';
  }

  throwIfDamaged(): void {
    if (this.damage) throw new SnapferryError('damaged', this.damage);
  }

  getState(): CheckState {
    return {
      offset: this.offset,
      crc32c: this.crc32c,
      damage: this.damage,
      blocks: this.damage ? undefined : this.blocks.getState(),
    };
  }
}

/** Reads and checks an entire store file. Damage must show in two reads, since one may be corrupted in transit. */
export async function checkFile(
  store: Store,
  file: FileInfo,
  expectedCrc: number | undefined,
  onChunk?: (chunk: Uint8Array, offset: number) => void,
): Promise<FileCheck> {
  for (let readCount = 1; ; readCount++) {
    const check = new FileCheck(file.size, expectedCrc);
    for await (const chunk of readStoreFile(store, file, { offset: 0, length: file.size })) {
      onChunk?.(chunk, check.offset);
      check.update(chunk);
    }
    if (!check.damage || readCount === 2) return check;
  }
}
