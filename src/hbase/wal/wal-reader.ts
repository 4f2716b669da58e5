import { DecodeError, SnapferryError } from '../../common/errors.ts';
import { hbase } from '../../generated/hbase.js';
import { BufferReader } from '../hfile/buffer-reader.ts';
import { type CellCodec, createCellCodec, decodeComplete, MAX_ENTRY_BYTES, readDelimited } from './cell-codecs.ts';

export interface WalEntry {
  table: string;
  /** The encoded name. */
  region: string;
  sequenceId: number;
  /** By the region server's clock, in milliseconds since the epoch. */
  writeTime: number;
  /** In the RPC cell block format. Valid until the next entry. */
  cells: Buffer;
}

/** Returns a promise to pause the reader. */
export type EntryHandler = (entry: WalEntry) => Promise<void> | void;

/** Yields the bytes that the file has from `offset` on. */
export type WalSource = (offset: number) => AsyncIterable<Uint8Array>;

const MAGIC = Buffer.from('PWAL');
/** An empty message, its size, and the closing magic. */
const TRAILER = Buffer.from('\0\0\0\0LAWP');
const MAX_HEADER_BYTES = 2 ** 16;

/**
 * Reads the complete entries of one WAL file, which may still be growing. Throws `damaged`, or `undecodable` for an
 * unsupported codec or a missing key. WALs have no checksums, so damage inside a value goes unnoticed.
 */
export class WalReader {
  /** The end of the last complete entry. A new reader can resume there. */
  offset: number;
  hasTrailer = false;
  isEncrypted = false;
  readonly #name: string;
  #codec: CellCodec | undefined;
  /** The offset of the next byte to decode. It trails `offset` while a resumed reader rebuilds its dictionaries. */
  #position = 0;

  constructor(name: string, offset = 0) {
    this.#name = name;
    this.offset = offset;
  }

  /** Handles the entries that the file has gained since the last call. */
  async read(source: WalSource, onEntry: EntryHandler): Promise<void> {
    await this.readHeader(source);
    if (this.#codec && !this.hasTrailer)
      await this.#readEntries(source, this.#codec, onEntry).catch((error) => this.#throwTranslated(error));
  }

  /** Does nothing while the header is incomplete. */
  async readHeader(source: WalSource): Promise<void> {
    if (!this.#codec) await this.#readHeader(source).catch((error) => this.#throwTranslated(error));
  }

  #throwTranslated(error: unknown): never {
    if (!(error instanceof DecodeError)) throw error;
    const verdict = error.kind === 'damaged' ? `is damaged at byte ${this.#position}` : 'cannot be decoded';
    throw new SnapferryError(error.kind, `WAL ${this.#name} ${verdict}: ${error.message}.`, error.hint, {
      code: 'invalid-content',
    });
  }

  async #readHeader(source: WalSource): Promise<void> {
    let bytes = Buffer.alloc(0);
    for await (const chunk of source(0)) {
      bytes = Buffer.concat([bytes, chunk.subarray(0, MAX_HEADER_BYTES)]);
      const input = new BufferReader(bytes);
      const header = decodeIfComplete(() => {
        if (!input.readBytes(MAGIC.length).equals(MAGIC)) throw new SyntaxError('it does not start with PWAL');
        const message = readDelimited(input);
        return decodeComplete(() => hbase.WalHeader.decode(message));
      });
      if (!header && bytes.length >= MAX_HEADER_BYTES) throw new DecodeError('damaged', 'its header does not end');
      if (!header) continue;
      this.#codec = await createCellCodec(header);
      this.isEncrypted = Boolean(header.encryptionKey?.length);
      this.offset = Math.max(this.offset, input.position);
      this.#position = this.#codec.dictionaries.length > 0 ? input.position : this.offset;
      return;
    }
  }

  async #readEntries(source: WalSource, codec: CellCodec, onEntry: EntryHandler): Promise<void> {
    let chunks: Uint8Array[] = [];
    let [bufferedBytes, incompleteBytes] = [0, 0];
    const decodeBuffered = async (): Promise<Buffer> => {
      const rest = await this.#decodeEntries(Buffer.concat(chunks), codec, onEntry);
      chunks = [rest];
      bufferedBytes = incompleteBytes = rest.length;
      return rest;
    };
    for await (const chunk of source(this.#position)) {
      chunks.push(chunk);
      bufferedBytes += chunk.length;
      // Waiting for twice the bytes keeps the attempts at a large entry linear in its size.
      if (bufferedBytes >= Math.min(2 * incompleteBytes, MAX_ENTRY_BYTES)) await decodeBuffered();
      if (incompleteBytes > MAX_ENTRY_BYTES) throw new DecodeError('damaged', 'an entry exceeds 256 MiB');
      if (this.hasTrailer) return;
    }
    const rest = await decodeBuffered();
    if (!this.hasTrailer && rest.subarray(-TRAILER.length).equals(TRAILER))
      throw new DecodeError('damaged', 'an entry extends past the trailer');
  }

  /** Returns the bytes of the incomplete last entry. */
  async #decodeEntries(bytes: Buffer, codec: CellCodec, onEntry: EntryHandler): Promise<Buffer> {
    const input = new BufferReader(bytes);
    const decodeNext = (): WalEntry | 'trailer' => decodeEntry(input, codec);
    while (input.remaining > 0) {
      const start = input.position;
      const entry = decodeIfComplete(decodeNext);
      for (const dictionary of codec.dictionaries) {
        if (entry) dictionary.commit();
        else dictionary.rollBack();
      }
      if (!entry) return bytes.subarray(start);
      if (entry === 'trailer') {
        this.hasTrailer = true;
        break;
      }
      this.#position += input.position - start;
      if (this.#position <= this.offset) continue;
      this.offset = this.#position;
      const pause = onEntry(entry);
      if (pause) await pause;
    }
    return Buffer.alloc(0);
  }
}

function decodeEntry(input: BufferReader, codec: CellCodec): WalEntry | 'trailer' {
  const message = readDelimited(input);
  if (message.length === 0) {
    if (input.readBytes(TRAILER.length - 1).equals(TRAILER.subarray(1))) return 'trailer';
    throw new SyntaxError('an entry has an empty key');
  }
  const key = decodeComplete(() => hbase.WalKey.decode(message));
  codec.expandKey?.(key);
  return {
    table: (key.table as Buffer).toString(),
    region: (key.region as Buffer).toString('latin1'),
    sequenceId: toNumber(key.sequenceId),
    writeTime: toNumber(key.writeTime),
    cells: codec.readCells(input, key.cellCount ?? 0),
  };
}

/** `Number` would format the value as text first. */
function toNumber(value: hbase.WalKey['sequenceId']): number {
  return typeof value === 'number' ? value : value.high * 2 ** 32 + (value.low >>> 0);
}

/** Returns undefined if the input ends inside the value. */
function decodeIfComplete<Result>(decode: () => Result): Result | undefined {
  try {
    return decode();
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error instanceof SnapferryError ? error : new DecodeError('damaged', (error as Error).message);
  }
}
