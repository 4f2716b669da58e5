import { SnapferryError } from '../../common/errors.ts';
import { readIfPresent } from '../../store/reading.ts';
import { joinPath, type Store } from '../../store/store.ts';
import { readSequenceFile } from '../formats/sequence-reader.ts';
import type { RowRange } from '../scan/keys.ts';
import type { BatchHash } from './hash.ts';
import {
  DATA_FORMAT,
  fromWritable,
  getPartPath,
  INDEX_FORMAT,
  INDEX_INTERVAL,
  MANIFEST,
  PARTITIONS,
  PARTITIONS_FORMAT,
} from './hash-layout.ts';
import { type HashManifest, parseHashManifest } from './hash-manifest.ts';

/** The location of a row range's stored batch hashes. Serializable as JSON. */
export interface HashSplit extends RowRange {
  path: string;
  position: number;
}

/** At the default batch size, about 260 MB of cells. */
const BATCHES_PER_SPLIT = 2 ** 15;
const MAX_MANIFEST_BYTES = 2 ** 20;
const DIGEST_DIGITS = 32;

/** Opens the output of HashTable or `hash`, and divides it into splits that cover all its rows. */
export async function openHashes(
  store: Store,
  directory: string,
  batchesPerSplit = BATCHES_PER_SPLIT,
): Promise<{ manifest: HashManifest; partitions: string[]; splits: HashSplit[] }> {
  const manifestPath = joinPath(directory, MANIFEST);
  const text = await readIfPresent(store, manifestPath, MAX_MANIFEST_BYTES);
  if (!text)
    throw new SnapferryError(
      'not-found',
      `There is no ${manifestPath} in ${store.url}.`,
      'Specify the output directory of a completed hash run.',
    );
  const manifest = parseHashManifest(text.toString(), `${manifestPath} in ${store.url}`);

  const partitionsPath = joinPath(directory, PARTITIONS);
  const partitions: string[] = [];
  for await (const { key } of readSequenceFile(store, partitionsPath, PARTITIONS_FORMAT))
    partitions.push(parseAscendingKey(key, partitions.at(-1) ?? manifest.startRow, store, partitionsPath));
  if (partitions.length + 1 !== manifest.numHashFiles)
    throw createHashFileError(
      store,
      partitionsPath,
      `it has ${partitions.length} keys for ${manifest.numHashFiles} files`,
    );

  const step = Math.ceil(batchesPerSplit / INDEX_INTERVAL);
  const starts: Omit<HashSplit, 'stopRow'>[] = [];
  let row: string | undefined;
  for (const [part, firstRow] of [manifest.startRow, ...partitions].entries()) {
    const indexPath = getPartPath(directory, part, 'index');
    let entryCount = 0;
    for await (const { key, value } of readSequenceFile(store, indexPath, INDEX_FORMAT)) {
      row = parseAscendingKey(key, row, store, indexPath);
      if (value.length !== 8 || (entryCount === 0 && row !== firstRow))
        throw createHashFileError(store, indexPath, 'an index entry is invalid');
      if (entryCount++ % step === 0)
        starts.push({
          startRow: row,
          path: getPartPath(directory, part, 'data'),
          position: Number(value.readBigInt64BE()),
        });
    }
    if (entryCount === 0) throw createHashFileError(store, indexPath, 'it is empty');
  }
  const splits = starts.map((start, i) => ({ ...start, stopRow: starts[i + 1]?.startRow ?? manifest.stopRow }));
  return { manifest, partitions, splits };
}

/** Reads a split's batch hashes for `compareHashes`. */
export async function readHashes(store: Store, split: HashSplit): Promise<{ batches: BatchHash[]; stopRow: string }> {
  const { path, position, startRow, stopRow } = split;
  const batches: BatchHash[] = [];
  let key: string | undefined;
  for await (const record of readSequenceFile(store, path, DATA_FORMAT, position)) {
    key = parseAscendingKey(record.key, key, store, path);
    if (stopRow !== '' && key >= stopRow) break;
    const digest = fromWritable(record.value);
    if (digest?.length !== DIGEST_DIGITS) throw createHashFileError(store, path, 'a hash has an invalid length');
    if (key >= startRow) batches.push({ key, digest });
  }
  if (batches[0]?.key !== startRow) throw createHashFileError(store, path, 'an indexed key is missing');
  return { batches, stopRow };
}

function parseAscendingKey(bytes: Buffer, previous: string | undefined, store: Store, path: string): string {
  const key = fromWritable(bytes);
  if (key === undefined || (previous !== undefined && key <= previous))
    throw createHashFileError(store, path, 'a key is invalid or out of order');
  return key;
}

function createHashFileError(store: Store, path: string, reason: string): SnapferryError {
  return new SnapferryError('damaged', `${path} in ${store.url} is damaged: ${reason}.`, 'Hash the table again.');
}
