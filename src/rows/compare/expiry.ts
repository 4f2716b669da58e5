import type { CellBlock } from '../../hbase/hfile/cell-block.ts';
import { TTL_TAG } from '../../hbase/hfile/tags.ts';
import type { Family } from '../scan/table.ts';

/** The default `hbase.master.maxclockskew`. */
export const CLOCK_SKEW_MS = 30_000;

/** The family TTLs of both sides of a comparison. */
export type FamilyTtls = [family: string, seconds: number][];

export function getFamilyTtls(families: Family[]): FamilyTtls {
  return families.flatMap(({ name, ttlSeconds }) =>
    ttlSeconds === undefined ? [] : [[name, ttlSeconds] as const],
  ) as FamilyTtls;
}

/** Whether a cell expired between `asOf` and now, so that a snapshot may return it while a server does not. */
export function hasExpiredSince(block: CellBlock, cell: number, familyTtls: FamilyTtls, asOf: number): boolean {
  const family = block.getFamily(cell).toString();
  const ttls = familyTtls.filter(([name]) => name === family).map(([, seconds]) => seconds * 1000);
  const cellTtl = block.findTag(cell, TTL_TAG);
  if (cellTtl?.length === 8) ttls.push(Number(cellTtl.readBigInt64BE()));
  const timestamp = Number(block.getTimestamp(cell));
  return ttls.some((ttl) => timestamp + ttl >= asOf - CLOCK_SKEW_MS && timestamp + ttl <= Date.now() + CLOCK_SKEW_MS);
}
