// Scans run in this process, with its credentials, and need no Temporal.

import * as z from 'zod/mini';
import { openSnapshot } from '../hbase/snapshot/snapshot.ts';
import { isLiveTable, type SourceRef } from '../operations/row-scan/types.ts';
import { openSnapshotCatalog } from '../operations/wal-replay/open-catalog.ts';
import { selectRecoveryPoint } from '../repository/wal/recovery-point.ts';
import { formatScan, SCAN_FORMATS, type ScanFormat } from '../rows/formats/text-formats.ts';
import { Catalog, createCatalogSource, iterateSections } from '../rows/scan/catalog.ts';
import * as iterate from '../rows/scan/iterate.ts';
import { createKeyValueSource } from '../rows/scan/key-value-source.ts';
import { intersectRanges, type RowRange } from '../rows/scan/keys.ts';
import { LiveCatalog } from '../rows/scan/live-catalog.ts';
import { createSnapshotSource } from '../rows/scan/snapshot-source.ts';
import type { ScanOptions as EngineOptions, RowSource } from '../rows/scan/source.ts';
import { type Split, splitTable } from '../rows/scan/splits.ts';
import { openStore } from '../store/open.ts';
import { recordScanError } from '../transfer/record-corruption.ts';
import { createThrottledStore, Throttle, throttleChunks } from '../transfer/throttle.ts';
import {
  type BackupOption,
  type RecoveryOptions,
  recoveryShape,
  toRecoverableSource,
} from './requests/backup-option.ts';
import {
  boundsShape,
  type RowBounds,
  type RowSelection,
  type SnapshotOption,
  type SourceOption,
  selectionShape,
  toRowRange,
  toScanOptions,
  toSnapshotRef,
} from './requests/row-options.ts';
import { type InferShape, optionalPositiveCount, validateOptions } from './requests/validate.ts';
import type { RootOption } from './roots.ts';
import { pinForScan } from './scan-pin.ts';

const scanShape = {
  ...selectionShape,
  ...recoveryShape,
  /** The read rate limit, in bytes per second. */
  maxRate: z.optional(z.number().check(z.positive())),
  signal: z.optional(z.instanceof(AbortSignal)),
};
const scanSchema = z.strictObject(scanShape);
export type ScanOptions = RowSelection & RecoveryOptions & InferShape<typeof scanShape>;

const splitShape = {
  ...boundsShape,
  /** The number of splits per region. Defaults to 1. A region with few blocks has fewer. */
  perRegion: optionalPositiveCount,
};
const splitSchema = z.strictObject(splitShape);
export type SplitOptions = RowBounds & InferShape<typeof splitShape>;

/** A partition of a snapshot for a custom job. It is plain JSON, and any process can scan it without the manifest. */
export interface SnapshotSplit extends Omit<Split, 'startsRegion'> {
  root: RootOption;
  snapshot: string;
  /** The creation time of the splits, so that all of them evaluate TTLs identically. */
  asOf: number;
}

/** A root with a table requires the option `at`. */
export type ScanSource = SourceOption | BackupOption | SnapshotSplit;

type ScanArguments = [RowSource, RowRange, EngineOptions];

/** Buffers one entire row at a time. Use `scanCells` for very wide rows. */
export function scanRows(source: ScanSource, options: ScanOptions = {}): AsyncGenerator<iterate.Row> {
  return runScan(source, options, iterate.scanRows);
}

export function scanCells(source: ScanSource, options: ScanOptions = {}): AsyncGenerator<iterate.Cell> {
  return runScan(source, options, iterate.scanCells);
}

/** Yields one line per cell, in chunks of complete lines. */
export async function* scanText(
  source: ScanSource,
  format: ScanFormat,
  options: ScanOptions = {},
): AsyncGenerator<Buffer> {
  validateOptions(z.enum(SCAN_FORMATS), format);
  yield* runScan(source, options, (...scan) => formatScan(...scan, format));
}

/** The splits are ordered by source, then by row key. */
export async function splitSnapshots(
  sources: SnapshotOption | SnapshotOption[],
  options: SplitOptions = {},
): Promise<SnapshotSplit[]> {
  validateOptions(splitSchema, options);
  const range = toRowRange(options);
  const asOf = Date.now();
  const splits: SnapshotSplit[] = [];
  for (const source of [sources].flat()) {
    const { root, name } = toSnapshotRef(source);
    const store = await openStore(root);
    const catalog = await Catalog.open(await openSnapshot(store, name));
    const rootOption = { url: `${root.scheme}://${root.authority}${root.path}`, s3: root.s3, hadoop: root.hadoop };
    for await (const { table } of iterateSections(catalog.loadSection, range)) {
      for (const { startsRegion: _, ...split } of await splitTable(store, table, {
        ranges: [range],
        perRegion: options.perRegion,
      }))
        splits.push({ ...split, root: rootOption, snapshot: name, asOf });
    }
  }
  return splits;
}

async function* runScan<Item>(
  source: ScanSource,
  options: ScanOptions,
  read: (...scan: ScanArguments) => AsyncIterable<Item>,
): AsyncGenerator<Item> {
  validateOptions(scanSchema, options);
  const ref = await resolveRecoveryPoint(toRecoverableSource(source, options), options.signal);
  using resources = new DisposableStack();
  const split = typeof source === 'object' && 'startRow' in source ? source : undefined;
  const unpin = isLiveTable(ref) ? undefined : await pinForScan(ref, options.signal);
  try {
    yield* read(...(await openScan(ref, split, options, resources)));
  } catch (error) {
    if (!isLiveTable(ref)) {
      const { maxRate, signal } = options;
      const store = createThrottledStore(await openStore(ref.root, { signal }), new Throttle(maxRate), signal);
      await recordScanError(store, ref.name, error);
    }
    throw error;
  } finally {
    await unpin?.();
  }
}

async function resolveRecoveryPoint(ref: SourceRef, signal: AbortSignal | undefined): Promise<SourceRef> {
  if (isLiveTable(ref) || !ref.recovery) return ref;
  const { name, log } = await selectRecoveryPoint(
    await openStore(ref.root, { signal }),
    ref.recovery.backup,
    ref.recovery.at,
  );
  return { root: ref.root, name, log };
}

async function openScan(
  ref: SourceRef,
  split: SnapshotSplit | undefined,
  options: ScanOptions,
  resources: DisposableStack,
): Promise<ScanArguments> {
  const { maxRate, signal } = options;
  const range = toRowRange(options);
  const scanOptions = toScanOptions(options);
  const scan = { ...scanOptions, asOf: scanOptions.asOf ?? split?.asOf ?? Date.now() };
  const throttle = new Throttle(maxRate);
  if (isLiveTable(ref)) {
    const table = await LiveCatalog.open(ref, signal);
    return [
      createKeyValueSource((...scanArguments) =>
        throttleChunks(table.scan(...scanArguments, signal), throttle, signal),
      ),
      range,
      scan,
    ];
  }
  const store = await openStore(ref.root, { signal });
  const throttledStore = maxRate ? createThrottledStore(store, throttle, signal) : store;
  if (split) {
    const rows = intersectRanges(split, range);
    return [
      createSnapshotSource(throttledStore, rows ? split.table : { ...split.table, regions: [] }),
      rows ?? range,
      scan,
    ];
  }
  const catalog = await openSnapshotCatalog(throttledStore, ref.name, ref.log);
  resources.defer(() => catalog.overlay?.close());
  return [createCatalogSource(catalog.wrapStore(throttledStore), catalog.loadSection), range, scan];
}
