// State that the steps of a bulk import share, as JSON documents in the output's working directory.
import { hostname } from 'node:os';
import { ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import type { RunIdentity } from '../../common/run-identity.ts';
import { readDocument, writeDocument } from '../../repository/metadata-files.ts';
import type { Store } from '../../store/store.ts';
import { SUCCESS } from '../row-scan/export-checksums.ts';
import { getWorkPath } from '../row-scan/output.ts';
import type { ImportJob, ImportPlan } from './types.ts';

export function findStepState<State>(store: Store, run: RunIdentity, name: string): Promise<State | undefined> {
  return readDocument<State>(store, getWorkPath(run, `${name}.json`));
}

export async function readStepState<State>(store: Store, run: RunIdentity, name: string): Promise<State> {
  const state = await findStepState<State>(store, run, name);
  if (state) return state;
  throw new SnapferryError(
    'refused',
    `The worker on ${hostname()} cannot find this run's ${name} in ${store.url}.`,
    'Use a location that all workers share and that is not cleaned up during the run.',
  );
}

/** Attempts can overlap, so the first write wins. Returns the stored state. */
export async function putStepStateIfAbsent<State extends object>(
  store: Store,
  run: RunIdentity,
  name: string,
  state: State,
): Promise<State> {
  const written = await ignoreErrorKinds(
    writeDocument(store, getWorkPath(run, `${name}.json`), state, { replace: false }),
    'exists',
  );
  return written ? state : readStepState(store, run, name);
}

/** After a load the directory is left empty, so that the same command can reuse it. */
export async function finishOutput(store: Store, job: ImportJob, plan: ImportPlan): Promise<void> {
  if (job.load) await removeUnfinishedHFiles(store, plan);
  else await store.write(SUCCESS, Buffer.alloc(0), { replace: true });
}

export async function removeUnfinishedHFiles(store: Store, { families }: ImportPlan): Promise<void> {
  if (await store.stat(SUCCESS)) return;
  for (const { name } of families) await store.removeDirectory(name);
}
