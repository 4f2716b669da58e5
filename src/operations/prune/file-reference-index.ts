import { DiskSort } from '../../common/disk-sort.ts';
import { ARCHIVE, formatTableName } from '../../hbase/snapshot/layout.ts';
import { readManifest } from '../../hbase/snapshot/manifest.ts';
import { getMobRegionName } from '../../hbase/snapshot/region.ts';
import { isMobFamily } from '../../hbase/snapshot/schema.ts';
import type { Snapshot } from '../../hbase/snapshot/snapshot.ts';
import { isPlainName } from '../../hbase/snapshot/store-file.ts';
import type { Receipt } from '../../repository/receipts.ts';
import { walkDirectory } from '../../store/reading.ts';
import type { Store } from '../../store/store.ts';

/** The state of one store file in the archive, the manifests and the receipts. */
export interface FileReference {
  /** A `StoreFile.path`. */
  path: string;
  isNeeded: boolean;
  /** Absent if the archive lacks the file. */
  size?: number;
  /** Hadoop keeps `.NAME.crc` beside it. */
  hasChecksumFile?: boolean;
  /** As JSON. */
  receipts: string[];
}

export interface ManifestTrust {
  /** snapferry has verified this manifest, so a region gap does not indicate truncation, and all MOB files are listed. */
  isVerified: boolean;
}

// Each line is: path, kind, value. Sorting groups the lines of a file.
const NEEDED = '0';
const FILE = '1';
const CHECKSUM_FILE = '2';
const RECEIPT = '3';

const FAMILY_PATH_PATTERN = /^(data\/[^/\p{Cc}]+\/[^/\p{Cc}]+\/[0-9a-f]+\/[^./\p{Cc}][^/\p{Cc}]*)\/(.+)$/u;

/** Joins a root's archive with the manifests that reference it. Memory does not grow with the number of files. */
export class FileReferenceIndex {
  private readonly sortedLines = new DiskSort();
  /** Families with MOB files that a manifest may omit, in any table. */
  private readonly unverifiedMobFamilies = new Set<string>();
  /** Regions that contain files other than store files, which are never deleted. */
  readonly regionsWithForeignFiles = new Set<string>();

  async addArchive(store: Store): Promise<void> {
    for await (const page of walkDirectory(store, `${ARCHIVE}/data`)) {
      await this.sortedLines.add(page.flatMap(({ path, size }) => this.toLines(path.slice(ARCHIVE.length + 1), size)));
    }
  }

  /** A MOB file and its alternate path are two manifest entries, so both are referenced. */
  async addReferences(snapshot: Snapshot, { isVerified }: ManifestTrust): Promise<void> {
    for await (const entry of readManifest(snapshot, { allowGaps: isVerified })) {
      if ('files' in entry) {
        await this.sortedLines.add(entry.files.map(({ path }) => `${path}\t${NEEDED}`));
      } else if (!isVerified) {
        for (const family of entry.schema.families.filter(isMobFamily)) this.unverifiedMobFamilies.add(family.name);
      }
    }
  }

  addReceipts(receipts: Receipt[]): Promise<void> {
    return this.sortedLines.add(receipts.map((receipt) => `${receipt.path}\t${RECEIPT}${JSON.stringify(receipt)}`));
  }

  /** Yields pages of entries in path order. Can be called repeatedly. */
  async *entries(): AsyncGenerator<FileReference[]> {
    let current: FileReference | undefined;
    for await (const lines of this.sortedLines.sorted()) {
      const finished: FileReference[] = [];
      for (const line of lines) {
        const tab = line.indexOf('\t');
        const [path, kind, value] = [line.slice(0, tab), line[tab + 1], line.slice(tab + 2)];
        if (path !== current?.path) {
          if (current) finished.push(current);
          current = { path, isNeeded: kind === NEEDED || this.mayBeUnlistedMobFile(path), receipts: [] };
        }
        if (kind === FILE) current.size = Number(value);
        else if (kind === CHECKSUM_FILE) current.hasChecksumFile = true;
        else if (kind === RECEIPT) current.receipts.push(value);
      }
      yield finished;
    }
    if (current) yield [current];
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.sortedLines.close();
  }

  private toLines(path: string, size: number): string[] {
    const [, family, rest = ''] = FAMILY_PATH_PATTERN.exec(path) ?? [];
    if (isPlainName(rest)) return [`${path}\t${FILE}${size}`];
    const checksummed = /^\.(.+)\.crc$/.exec(rest)?.[1] ?? '';
    if (isPlainName(checksummed)) return [`${family}/${checksummed}\t${CHECKSUM_FILE}`];
    this.regionsWithForeignFiles.add(getRegionDirectory(path));
    // HBase leaves a back reference for each table that links to the file.
    const linked = /^\.links-([^/]+)\//.exec(rest)?.[1] ?? '';
    return isPlainName(linked) ? [`${family}/${linked}\t${NEEDED}`] : [];
  }

  private mayBeUnlistedMobFile(path: string): boolean {
    if (this.unverifiedMobFamilies.size === 0) return false;
    const [, namespace = '', qualifier = '', region, family = ''] = path.split('/');
    return (
      this.unverifiedMobFamilies.has(family) && region === getMobRegionName(formatTableName({ namespace, qualifier }))
    );
  }
}

export function getRegionDirectory(path: string): string {
  return path.split('/', 4).join('/');
}
