// The scratch tables of drills on a cluster. A marker in the cluster's root names the run that owns each.

import type { RunIdentity } from '../../common/run-identity.ts';
import type { Admin } from '../../hbase/rpc/admin.ts';
import { METADATA_DIRECTORY, metadataPaths, readDocument, writeDocument } from '../../repository/metadata-files.ts';
import { listAll } from '../../store/reading.ts';
import type { Store } from '../../store/store.ts';
import { isScratchTable } from '../backup/types.ts';
import { MAX_RUN_DAYS } from '../export/limits.ts';
import { buildScratchName } from './types.ts';

const MARKER_DIRECTORY = `${METADATA_DIRECTORY}/scratch-tables`;

export async function registerScratchTable(root: Store, run: RunIdentity): Promise<void> {
  const { owner, workflowId, startedAt } = run;
  await writeDocument(
    root,
    `${MARKER_DIRECTORY}/${buildScratchName(run)}`,
    { owner, workflowId, startedAt },
    { replace: true },
  );
}

export async function dropScratchTable(admin: Admin, root: Store, name: string): Promise<void> {
  await admin.dropTable(name);
  await admin.deleteSnapshot(name);
  await root.removeDirectory(`${metadataPaths.records}/${name}`);
  await root.remove([`${MARKER_DIRECTORY}/${name}`]);
}

/** Returns the names of the dropped tables. `isRunning` knows only the workflows of this run's Temporal service. */
export async function dropOrphanedScratchTables(
  admin: Admin,
  root: Store,
  run: RunIdentity,
  isRunning: (workflowId: string) => Promise<boolean>,
): Promise<string[]> {
  const marked = (await listAll(root, MARKER_DIRECTORY)).files.map(({ path }) =>
    path.slice(MARKER_DIRECTORY.length + 1),
  );
  const dropped: string[] = [];
  for (const name of new Set([...marked, ...(await admin.listTables())].filter(isScratchTable))) {
    // A marker is written before its table and removed after it, so a table without one has no live drill.
    const marker = await readDocument<RunIdentity>(root, `${MARKER_DIRECTORY}/${name}`);
    const isAlive =
      marker &&
      (marker.owner === run.owner
        ? await isRunning(marker.workflowId)
        : Date.now() - Date.parse(marker.startedAt) < MAX_RUN_DAYS * 86_400_000);
    if (isAlive) continue;
    await dropScratchTable(admin, root, name);
    dropped.push(name);
  }
  return dropped;
}
