// The output directory of `rows export`: one file per partition, which a retry replaces atomically.

import { hostname } from 'node:os';
import { SnapferryError } from '../../common/errors.ts';
import type { RunIdentity } from '../../common/run-identity.ts';
import { listAll } from '../../store/reading.ts';
import type { Store } from '../../store/store.ts';
import { buildSuccessFile, SUCCESS } from './export-checksums.ts';
import type { RowExportJob } from './types.ts';

const PART = /^part-m-\d{5}(\.jsonl)?$/;

export function getExportPath({ files }: RowExportJob, index: number): string {
  return `part-m-${String(index).padStart(5, '0')}${files.format === 'jsonl' ? '.jsonl' : ''}`;
}

export async function finishExport(store: Store, run: RunIdentity, expected: number): Promise<void> {
  const { length } = await listParts(store);
  if (length !== expected) {
    throw new SnapferryError(
      'refused',
      `The worker on ${hostname()} found ${length} of this run's ${expected} files in ${store.url}.`,
      'Use a location that all workers share and that nothing else writes to during the run.',
    );
  }
  await store.write(SUCCESS, await buildSuccessFile(store, run), { replace: true });
}

export async function removeUnfinishedExport(store: Store): Promise<void> {
  if (!(await store.stat(SUCCESS))) await store.remove(await listParts(store));
}

async function listParts(store: Store): Promise<string[]> {
  return (await listAll(store, '')).files.map(({ path }) => path).filter((path) => PART.test(path));
}
