// Decides which versions of a missing column to write, and with which timestamps. It does no I/O.

import { CellType } from '../../hbase/hfile/cell-block.ts';
import { ACCESS_TAGS, splitTags, TTL_TAG } from '../../hbase/hfile/tags.ts';
import { type KeyValue, LATEST_TIMESTAMP } from '../../hbase/rpc/key-values.ts';
import type { Family } from '../../rows/scan/table.ts';

export interface PlannedCell extends KeyValue {
  originalTimestamp: bigint;
}

export interface ColumnPlan {
  /** Newest first. */
  cells: PlannedCell[];
  expiredCount: number;
  omittedCount: number;
  /** A cell has a visibility label or a cell ACL. */
  hasAccessTags: boolean;
}

export interface ColumnContext {
  backupFamily: Family;
  liveFamily: Family;
  /** What a raw scan shows of the column, with the markers of its family. */
  rawCells: Pick<KeyValue, 'timestamp' | 'type'>[];
  now: number;
}

const TAG_TYPE_OFFSET = 2;

/** `versions` are newest first. */
export function planColumn(versions: KeyValue[], context: ColumnContext): ColumnPlan {
  const { backupFamily, liveFamily, now } = context;
  const findVisibleTimestamp = createTimestampFinder(context);
  const plan: ColumnPlan = { cells: [], expiredCount: 0, omittedCount: 0, hasAccessTags: false };
  for (const [index, version] of versions.slice(0, liveFamily.maxVersions).entries()) {
    const tags = splitTags(version.tags);
    const cellTtl = tags.find((tag) => tag[TAG_TYPE_OFFSET] === TTL_TAG)?.readBigInt64BE(TAG_TYPE_OFFSET + 1);
    const ttl = getMinimum(cellTtl, getFamilyTtl(liveFamily, index));
    const shortestTtl = getMinimum(ttl, getFamilyTtl(backupFamily, index));
    if (shortestTtl !== undefined && version.timestamp + shortestTtl < now) {
      plan.expiredCount++;
      continue;
    }
    const timestamp = findVisibleTimestamp(version.timestamp);
    // Moving the newer version up to make room could hide a later write of a client that sets its own timestamps.
    if (timestamp >= (plan.cells.at(-1)?.timestamp ?? LATEST_TIMESTAMP)) {
      plan.omittedCount++;
      continue;
    }
    const cell = { ...version, timestamp, originalTimestamp: version.timestamp };
    // A TTL counts from the timestamp, and an undelete must not extend the cell's life.
    if (ttl !== undefined && timestamp !== version.timestamp)
      cell.tags = replaceTtlTag(tags, ttl - (timestamp - version.timestamp));
    plan.cells.push(cell);
    plan.hasAccessTags ||= tags.some((tag) => ACCESS_TAGS.includes(tag[TAG_TYPE_OFFSET] as number));
  }
  return plan;
}

/** The returned function gives the lowest timestamp, from its argument upwards, at which a new put shows. */
function createTimestampFinder({ liveFamily, rawCells }: ColumnContext): (timestamp: bigint) => bigint {
  // Under NEW_VERSION_BEHAVIOR a marker hides only earlier writes.
  if (liveFamily.newVersionBehavior) return (timestamp) => timestamp;
  const getTimestamps = (...types: number[]): bigint[] =>
    rawCells.filter(({ type }) => types.includes(type)).map(({ timestamp }) => timestamp);
  const deletedVersions = new Set(getTimestamps(CellType.Delete, CellType.DeleteFamilyVersion));
  // Kept deleted cells count towards VERSIONS, so the next compaction would drop a put below that many of them.
  const lastKeptPut = liveFamily.keepsDeletedCells
    ? getTimestamps(CellType.Put)[liveFamily.maxVersions - 1]
    : undefined;
  let hiddenUpTo = lastKeptPut ?? -1n;
  for (const timestamp of getTimestamps(CellType.DeleteFamily, CellType.DeleteColumn))
    if (timestamp > hiddenUpTo) hiddenUpTo = timestamp;
  return (original) => {
    let timestamp = original > hiddenUpTo ? original : hiddenUpTo + 1n;
    while (deletedVersions.has(timestamp)) timestamp++;
    return timestamp;
  };
}

/** In milliseconds. MIN_VERSIONS exempts the newest versions. */
function getFamilyTtl({ ttlSeconds, minVersions }: Family, versionIndex: number): bigint | undefined {
  return ttlSeconds === undefined || versionIndex < minVersions ? undefined : BigInt(ttlSeconds) * 1000n;
}

function getMinimum(a: bigint | undefined, b: bigint | undefined): bigint | undefined {
  return a === undefined || (b !== undefined && b < a) ? b : a;
}

function replaceTtlTag(tags: Buffer[], ttl: bigint): Buffer {
  const ttlTag = Buffer.from([0, 9, TTL_TAG, 0, 0, 0, 0, 0, 0, 0, 0]);
  ttlTag.writeBigInt64BE(ttl, TAG_TYPE_OFFSET + 1);
  return Buffer.concat([...tags.filter((tag) => tag[TAG_TYPE_OFFSET] !== TTL_TAG), ttlTag]);
}
