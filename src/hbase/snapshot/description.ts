import protobuf from 'protobufjs/minimal.js';
import { SnapferryError } from '../../common/errors.ts';
import { hbase } from '../../generated/hbase.js';
import { decodeMessage } from './decode.ts';
import { isTableName, parseTableName } from './layout.ts';

/** The content of `.snapshotinfo`. */
export interface SnapshotDescription {
  name: string;
  table: string;
  type: 'DISABLED' | 'FLUSH' | 'SKIPFLUSH';
  /** HBase's manifest version: 0 for V1, 2 for V2. */
  version: number;
  /** Milliseconds since the epoch. */
  creationTime: number;
  ttlSeconds: number;
  owner: string;
}

const MAX_TTL_SECONDS = 2 ** 63 / 1000;
const NAME_TAG = (1 << 3) | 2;
const TTL_TAG = 8 << 3;

export function parseDescription(bytes: Uint8Array): SnapshotDescription {
  const message = decodeMessage(hbase.SnapshotDescription, bytes);
  const version = message.version ?? 0;
  const table = message.table ?? '';
  if (version !== 0 && version !== 2)
    throw new SnapferryError('damaged', `its manifest format is ${version}, not 0 or 2`);
  if (!isTableName(parseTableName(table)))
    throw new SnapferryError('damaged', `it contains the illegal table name ${JSON.stringify(table)}`);
  return {
    name: message.name,
    table,
    type: hbase.SnapshotDescription.Type[message.type ?? 1] as SnapshotDescription['type'],
    version,
    creationTime: Number(message.creationTime ?? 0),
    ttlSeconds: Number(message.ttl ?? 0),
    owner: message.owner ?? '',
  };
}

/** Milliseconds since the epoch, or undefined for a snapshot that never expires. */
export function getExpiryTime({ creationTime, ttlSeconds }: SnapshotDescription): number | undefined {
  const expires = creationTime > 0 && ttlSeconds > 0 && ttlSeconds < MAX_TTL_SECONDS;
  return expires ? creationTime + ttlSeconds * 1000 : undefined;
}

export function isExpired(description: SnapshotDescription): boolean {
  return (getExpiryTime(description) ?? Infinity) < Date.now();
}

/** Rewrites single fields and copies all other bytes, which preserves ACLs and unknown fields. */
export function rewriteDescription(bytes: Uint8Array, changes: { name: string; resetTtl: boolean }): Buffer {
  const reader = protobuf.Reader.create(bytes);
  const fields: Uint8Array[] = [];
  while (reader.pos < reader.len) {
    const start = reader.pos;
    const tag = reader.uint32();
    reader.skipType(tag & 7);
    if (tag === NAME_TAG) fields.push(protobuf.Writer.create().uint32(tag).string(changes.name).finish());
    else if (tag === TTL_TAG && changes.resetTtl) fields.push(Uint8Array.of(TTL_TAG, 0));
    else fields.push(bytes.subarray(start, reader.pos));
  }
  return Buffer.concat(fields);
}
