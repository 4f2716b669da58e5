import { createHash } from 'node:crypto';
import type { hbase } from '../../generated/hbase.js';
import { decodeTableName, encodeTableName } from './layout.ts';

export interface Region {
  encodedName: string;
  id: string;
  /** An empty key means unbounded. */
  startKey: Buffer;
  endKey: Buffer;
  /** Only `rows` regions are key ranges to scan. The others still own files. */
  role: 'rows' | 'split-parent' | 'replica' | 'mob';
}

const MOB_START_KEY = Buffer.from('.mob');

export function toRegion(info: hbase.RegionInfo.$Properties): Region {
  const table = decodeTableName(info.tableName);
  const startKey = Buffer.from(info.startKey ?? []);
  const id = info.regionId.toString();
  const encodedName = encodeRegionName(table, startKey, id, info.replicaId ?? 0);

  let role: Region['role'] = 'rows';
  if (encodedName === getMobRegionName(table)) role = 'mob';
  else if (info.replicaId) role = 'replica';
  else if (info.split && info.offline) role = 'split-parent';
  return { encodedName, id, startKey, endKey: Buffer.from(info.endKey ?? []), role };
}

/** Returns the name of the region directory that contains a table's MOB files. */
export function getMobRegionName(table: string): string {
  return encodeRegionName(table, MOB_START_KEY, '0', 0);
}

export function buildMobRegionInfo(table: string): hbase.RegionInfo.$Properties {
  return { regionId: 0, tableName: encodeTableName(table), startKey: MOB_START_KEY, endKey: Buffer.alloc(0) };
}

function encodeRegionName(table: string, startKey: Uint8Array, id: string, replicaId: number): string {
  const replica = replicaId > 0 ? `_${replicaId.toString(16).toUpperCase().padStart(4, '0')}` : '';
  return createHash('md5').update(`${table},`).update(startKey).update(`,${id}${replica}`).digest('hex');
}
