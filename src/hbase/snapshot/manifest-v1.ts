import { pMapIterable } from 'p-map';
import protobuf from 'protobufjs/minimal.js';
import { SnapferryError } from '../../common/errors.ts';
import { hbase } from '../../generated/hbase.js';
import { readBytes } from '../../store/reading.ts';
import type { FileInfo } from '../../store/store.ts';
import { decodeMessage, stripMagic } from './decode.ts';
import { parseTableName } from './layout.ts';
import type { ManifestEntry } from './manifest-entry.ts';
import { toRegion } from './region.ts';
import { toSchema } from './schema.ts';
import type { Snapshot } from './snapshot.ts';
import { isReferenceName, resolveStoreFilePath, type StoreFile, toReference } from './store-file.ts';

const REGION_INFO = '.regioninfo';

const delimitedRegionInfo = {
  decode: (bytes: Uint8Array) => hbase.RegionInfo.decode(protobuf.Reader.create(bytes).bytes()),
};

/** A V1 manifest is a tree of `<region>/.regioninfo` and `<region>/<family>/<store file>`. `files` lists it, sorted. */
export async function* readManifestV1(snapshot: Snapshot, files: FileInfo[]): AsyncGenerator<ManifestEntry> {
  const { store, directory, description } = snapshot;
  const table = parseTableName(description.table);
  const readMessage = async (path: string): Promise<Buffer> =>
    stripMagic(await readBytes(store, `${directory}/${path}`));
  const paths = files.map((file) => file.path.slice(directory.length + 1));

  const tableInfo = paths.findLast((path) => path.startsWith('.tabledesc/.tableinfo.'));
  if (tableInfo) yield { schema: toSchema(decodeMessage(hbase.TableSchema, await readMessage(tableInfo))) };
  else if (description.version === 0) throw new SnapferryError('damaged', 'its .tabledesc is missing');

  const regions = new Map<string, string[][]>();
  for (const [region = '', ...rest] of paths.map((path) => path.split('/'))) {
    if (!/^[0-9a-f]+$/.test(region)) continue;
    if (!regions.has(region)) regions.set(region, []);
    regions.get(region)?.push(rest);
  }

  async function readRegion([name, entries]: [string, string[][]]): Promise<ManifestEntry> {
    if (!entries.some(([first]) => first === REGION_INFO))
      throw new SnapferryError('damaged', `region ${name} has no ${REGION_INFO}`);
    const region = toRegion(decodeMessage(delimitedRegionInfo, await readMessage(`${name}/${REGION_INFO}`)));
    const storeFiles: StoreFile[] = [];
    for (const [family = '', file] of entries) {
      if (file === undefined || family.startsWith('.')) continue;
      const path = resolveStoreFilePath(table, region.encodedName, family, file);
      const body = isReferenceName(file) ? await readMessage(`${name}/${family}/${file}`) : undefined;
      const reference = body && toReference(decodeMessage(hbase.Reference, body));
      storeFiles.push({ family, name: file, path, reference });
    }
    return { region, files: storeFiles };
  }
  yield* pMapIterable(regions, readRegion, { concurrency: 16 });
}
