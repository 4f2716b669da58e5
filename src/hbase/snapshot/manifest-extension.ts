// The manifest extension: regions that snapferry appends to `data.manifest`, then a footer in a field that HBase skips.
import protobuf from 'protobufjs/minimal.js';
import { hbase } from '../../generated/hbase.js';
import type { FileInfo, Listing, Range, Store } from '../../store/store.ts';
import { DATA_MANIFEST } from './layout.ts';
import type { Snapshot } from './snapshot.ts';

const REGION_TAG = (2 << 3) | 2;
const FOOTER_TAG = (1000 << 3) | 2;
const FORMAT = Buffer.from('snapferry addendum 1');

/** The footer records the manifest's length before the extension. */
function encodeFooter(length: bigint): Uint8Array {
  const content = Buffer.concat([FORMAT], FORMAT.length + 8);
  content.writeBigUInt64BE(length, FORMAT.length);
  return protobuf.Writer.create().uint32(FOOTER_TAG).bytes(content).finish();
}

export const EXTENSION_FOOTER_BYTES = encodeFooter(0n).length;

/** Returns the extension's offset if `tail`, the last `EXTENSION_FOOTER_BYTES` of a `size`-byte file, is a footer. */
export function findExtensionOffset(tail: Buffer, size: number): number | undefined {
  if (tail.length !== EXTENSION_FOOTER_BYTES) return undefined;
  const offset = tail.readBigUInt64BE(EXTENSION_FOOTER_BYTES - 8);
  return offset < size && tail.equals(encodeFooter(offset)) ? Number(offset) : undefined;
}

/** Returns a read-only view of `snapshot` with `region` appended to `manifest`, its `data.manifest`. */
export function withManifestExtension(
  snapshot: Snapshot,
  manifest: FileInfo,
  region: hbase.SnapshotRegionManifest.$Properties,
): Snapshot {
  const { store } = snapshot;
  const entry = protobuf.Writer.create().uint32(REGION_TAG).bytes(hbase.SnapshotRegionManifest.encode(region).finish());
  const extension = Buffer.concat([entry.finish(), encodeFooter(BigInt(manifest.size))]);
  const extended = { ...manifest, size: manifest.size + extension.length };

  async function* read({ offset, length = extended.size }: Range = { offset: 0 }): AsyncGenerator<Uint8Array> {
    const stored = Math.min(length, manifest.size - offset);
    if (stored > 0) yield* store.read(manifest.path, { offset, length: stored });
    yield extension.subarray(Math.max(0, offset - manifest.size), Math.max(0, offset + length - manifest.size));
  }
  const view: Store = {
    ...store,
    listDeep: undefined,
    stat: async (path) => (path === manifest.path ? extended : store.stat(path)),
    read: (path, range) => (path === manifest.path ? read(range) : store.read(path, range)),
    async list(directory, cursor): Promise<Listing> {
      const page = await store.list(directory, cursor);
      return { ...page, files: page.files.map((file) => (file.path === manifest.path ? extended : file)) };
    },
  };
  return { ...snapshot, store: view };
}

export function statDataManifest(snapshot: Pick<Snapshot, 'store' | 'directory'>): Promise<FileInfo | undefined> {
  return snapshot.store.stat(`${snapshot.directory}/${DATA_MANIFEST}`);
}
