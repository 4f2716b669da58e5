// Snapshots on disk whose every byte is known. All are of one table, which is not the live one.
import { dirname, join } from 'node:path';
import { createTempDirectory } from '../../support/roots.ts';
import { corruptFile, MiB, writeSnapshot } from '../../support/synthetic.ts';

const SMALL_FILE_BYTES = 20_000;
/** Slightly more than one upload part. */
const LARGE_FILE_BYTES = 8.25 * MiB;

function createSource(sizes, options) {
  const root = createTempDirectory();
  return { root, files: writeSnapshot(root, 's', sizes, options) };
}

export function createFixedSources() {
  const stable = createSource([SMALL_FILE_BYTES, SMALL_FILE_BYTES], { first: 0 });
  const corrupt = createSource([SMALL_FILE_BYTES, SMALL_FILE_BYTES], { first: 2 });
  corruptFile(join(corrupt.root, corrupt.files[1].path.replace('archive/', '')));
  return {
    stable,
    corrupt,
    // Different content under the paths of `stable`.
    conflicting: createSource([SMALL_FILE_BYTES + 1, SMALL_FILE_BYTES + 1], { first: 0, seed: 2 }),
    orphan: `${dirname(stable.files[0].path)}/0dead0`,
  };
}

/** No two rounds share a file. Round 0 only has to leave something to overwrite. */
export function createLargeSource(round) {
  return createSource(
    round === 0 ? [SMALL_FILE_BYTES] : [LARGE_FILE_BYTES, LARGE_FILE_BYTES, SMALL_FILE_BYTES, SMALL_FILE_BYTES],
    { first: 16 * (round + 1) },
  );
}
