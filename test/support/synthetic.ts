// Snapshots of shapes and sizes that the corpus lacks.

import { execFileSync } from 'node:child_process';
import { createCipheriv, hash } from 'node:crypto';
import { closeSync, mkdirSync, openSync, readSync, statSync, writeFileSync, writeSync } from 'node:fs';
import { dirname, join } from 'node:path';
import protobuf from 'protobufjs/minimal.js';
import { hbase } from '../../src/generated/hbase.js';
import { encodeHFile } from './hfile-writer.ts';

export const MiB = 2 ** 20;
const VALUE_BYTES = 60_000;
const toHex = (text) => Buffer.from(text).toString('hex');

/** A valid HFile of about `size` bytes, the same for the same seed. */
export function generateHFile(size, seed) {
  const random = createCipheriv('aes-128-ctr', hash('md5', String(seed), 'buffer'), Buffer.alloc(16));
  const count = Math.ceil(size / VALUE_BYTES);
  const cells = Array.from({ length: count }, (_, index) => ({
    row: toHex(`${hash('md5', String(seed)).slice(0, 8)}-${String(index).padStart(8, '0')}`),
    family: toHex('f'),
    qualifier: toHex('q'),
    timestamp: 1,
    type: 'Put',
    value: random.update(Buffer.alloc(Math.floor(size / count))).toString('hex'),
  }));
  return encodeHFile(cells, 1);
}

export function buildRegion(table, startKey = '', endKey = '') {
  const tableName = { namespace: Buffer.from('default'), qualifier: Buffer.from(table) };
  const regionInfo = { regionId: 1, tableName, startKey: Buffer.from(startKey), endKey: Buffer.from(endKey) };
  return { regionInfo, encodedName: hash('md5', `${table},${startKey},1`) };
}

/** Writes just the metadata of a snapshot with one region. */
export function writeManifest(root, name, storeFiles, { table = 't', family = 'f', description = {} } = {}) {
  const { regionInfo } = buildRegion(table);
  const familyName = Buffer.from(family);
  const manifest = {
    tableSchema: { tableName: regionInfo.tableName, columnFamilies: [{ name: familyName }] },
    regionManifests: [{ regionInfo, familyFiles: [{ familyName, storeFiles }] }],
  };
  const info = { name, table, version: 2, creationTime: 1_700_000_000_000, ...description };
  writeLocalFile(
    join(root, '.hbase-snapshot', name, 'data.manifest'),
    hbase.SnapshotDataManifest.encode(manifest).finish(),
  );
  writeLocalFile(join(root, '.hbase-snapshot', name, '.snapshotinfo'), hbase.SnapshotDescription.encode(info).finish());
}

/** A manifest that names one file `count` times, in one region. */
export function writeLargeManifest(root, name, count, fileName) {
  const encodeField = (number, ...content) =>
    protobuf.Writer.create()
      .uint32((number << 3) | 2)
      .bytes(Buffer.concat(content))
      .finish();
  const file = encodeField(2, hbase.StoreFile.encode({ name: fileName }).finish());
  const family = encodeField(3, encodeField(1, Buffer.from('f')), Buffer.alloc(count * file.length, file));
  const region = encodeField(2, hbase.RegionInfo.encode(buildRegion('t').regionInfo).finish());
  writeManifest(root, name, []);
  writeLocalFile(join(root, '.hbase-snapshot', name, 'data.manifest'), encodeField(2, region, family));
}

/** Writes a snapshot with a file of about each size, and returns the files as an export should leave them. */
export function writeSnapshot(root, name, sizes, { seed = 1, first = 0, ...options } = {}) {
  const files = sizes.map((size, index) => {
    const file = (first + index).toString(16).padStart(8, '0');
    const path = `data/default/t/${buildRegion('t').encodedName}/f/${file}`;
    const bytes = generateHFile(size, `${seed}-${file}`);
    writeLocalFile(join(root, path), bytes);
    return { file, path: `archive/${path}`, size: bytes.length, sha256: hash('sha256', bytes) };
  });
  writeManifest(
    root,
    name,
    files.map(({ file, size }) => ({ name: file, fileSize: size })),
    options,
  );
  return files.map(({ file, ...rest }) => rest);
}

/** Writes a snapshot with one file in each of its regions, and returns the regions' names. */
export function writeRegions(root, name, count, size) {
  const seeds = Array.from({ length: count }, (_, index) => ({ index, row: hash('md5', String(index)).slice(0, 8) }));
  seeds.sort((a, b) => (a.row < b.row ? -1 : 1));
  const familyName = Buffer.from('f');
  const regions = seeds.map(({ index, row }, at) => {
    const region = buildRegion('t', at === 0 ? '' : row, seeds[at + 1]?.row);
    const bytes = generateHFile(size, index);
    writeLocalFile(join(root, `data/default/t/${region.encodedName}/f/0a`), bytes);
    return { ...region, familyFiles: [{ familyName, storeFiles: [{ name: '0a', fileSize: bytes.length }] }] };
  });
  const tableSchema = { tableName: regions[0].regionInfo.tableName, columnFamilies: [{ name: familyName }] };
  writeManifest(root, name, []);
  const manifest = hbase.SnapshotDataManifest.encode({ tableSchema, regionManifests: regions }).finish();
  writeLocalFile(join(root, '.hbase-snapshot', name, 'data.manifest'), manifest);
  return regions.map(({ encodedName }) => encodedName);
}

export function writeLocalFile(path, bytes) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, bytes);
}

/** Flips a bit without changing the modification time, as disk corruption does. */
export function corruptFile(path, offset = 100) {
  const { mtimeNs } = statSync(path, { bigint: true });
  const file = openSync(path, 'r+');
  const byte = Buffer.alloc(1);
  readSync(file, byte, 0, 1, offset);
  writeSync(file, Uint8Array.of(byte[0] ^ 1), 0, 1, offset);
  closeSync(file);
  const [seconds, nanoseconds] = [mtimeNs / 10n ** 9n, String(mtimeNs % 10n ** 9n).padStart(9, '0')];
  execFileSync('touch', ['-d', `${new Date(Number(seconds) * 1000).toISOString().slice(0, 19)}.${nanoseconds}Z`, path]);
}
