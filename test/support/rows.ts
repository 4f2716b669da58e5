import { createHash } from 'node:crypto';
import { openSnapshot } from '../../src/hbase/snapshot/snapshot.ts';
import { formatScan } from '../../src/rows/formats/text-formats.ts';
import { createSnapshotSource } from '../../src/rows/scan/snapshot-source.ts';
import { readTable } from '../../src/rows/scan/table.ts';
import { openStore } from '../../src/store/open.ts';
import { concatChunks } from '../../src/store/reading.ts';
import { parseRoot } from '../../src/store/registry.ts';

/** An instant at which the corpus's TTLs give the answers that HBase gave. */
export const asOf = Date.UTC(2040, 0, 1);

export async function openRows({ root, name }) {
  const store = await openStore(parseRoot(root));
  const table = JSON.parse(JSON.stringify(await readTable(await openSnapshot(store, name))));
  return { store, table, source: createSnapshotSource(store, table) };
}

/** Converts the options of a corpus scan to a range and scan options. */
export function toScanArguments({ families, startRow = '', stopRow = '', ...options }) {
  return [
    { startRow, stopRow },
    { ...options, columns: families, asOf },
  ];
}

export function scanHexLines(source, range, options) {
  return concatChunks(formatScan(source, range, options, 'hex'));
}

export function sha256(bytes) {
  return createHash('sha256').update(bytes).digest('hex');
}

export function md5(bytes) {
  return createHash('md5').update(bytes).digest('hex');
}

export async function toArray(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}
