import didYouMean from 'didyoumean2';
import { SnapferryError } from '../../common/errors.ts';
import type { CellFilter } from '../../rows/bulk/cell-transformer.ts';
import type { FileInfo, Store } from '../../store/store.ts';
import type { ExportJob } from './types.ts';

/** A store file, as passed to a grouper or a locator. */
export interface PlannedFile {
  /** Relative to the source root. */
  path: string;
  size: number;
  /** The hosts that hold its HDFS blocks, most bytes first. Costs a request; empty on other stores. */
  hosts(): Promise<string[]>;
}

export type FileFunction = (file: PlannedFile) => string | undefined | Promise<string | undefined>;

/** Replaces ExportSnapshot's plug-in classes. Workers register the functions, and jobs refer to them by name. */
export interface Plugins {
  /** Files share a batch only if the function returns the same value for them. */
  groupers?: Record<string, FileFunction>;
  /** Returns the host whose worker should copy a file, if that host has a worker. */
  locators?: Record<string, FileFunction>;
  /** Replaces Import's filter classes. */
  cellFilters?: Record<string, CellFilter>;
}

export type PlacementResolver = (file: FileInfo) => Promise<{ host?: string; group?: string }>;

const BUILT_IN_FUNCTIONS: Record<string, FileFunction> = { 'block-location': async (file) => (await file.hosts())[0] };

export function createPlacementResolver(job: ExportJob, source: Store, plugins: Plugins): PlacementResolver {
  const grouper = findFileFunction('file grouper', job.grouper, plugins.groupers);
  const locator = findFileFunction('file location resolver', job.locator, plugins.locators);
  return async ({ path, size }) => {
    let hosts: Promise<string[]> | undefined;
    const file: PlannedFile = {
      path,
      size,
      hosts() {
        hosts ??= source.fileSystem?.getBlockHosts?.(path) ?? Promise.resolve([]);
        return hosts;
      },
    };
    return { host: await locator?.(file), group: await grouper?.(file) };
  };
}

function findFileFunction(
  kind: string,
  name: string | undefined,
  registered: Record<string, FileFunction> = {},
): FileFunction | undefined {
  if (name === undefined) return undefined;
  const functions = new Map(Object.entries({ ...BUILT_IN_FUNCTIONS, ...registered }));
  if (functions.has(name)) return functions.get(name);
  const similar = didYouMean(name, [...functions.keys()]);
  throw new SnapferryError(
    'usage',
    `The worker has no ${kind} named ${name}, and cannot load Java classes.`,
    similar
      ? `Did you mean ${similar}?`
      : `Use ${[...functions.keys()].join(' or ')}, or give the worker a function through the library.`,
  );
}
