import { expect, test, vi } from 'vitest';
import { createActivities } from '../../../src/activities/index.ts';
import { createEmptyImportStats } from '../../../src/operations/row-import/types.ts';
import { createEmptyScanStats } from '../../../src/operations/row-scan/types.ts';
import { requireServers } from '../../support/servers.ts';
import { failWith, useStubWorker } from '../../support/stub-worker.ts';

await requireServers('temporal');

const runWorkflow = useStubWorker(Object.keys(createActivities()));

const ONE_FILE = { files: 1, bytes: 1 };
const NO_ERRORS = { count: 0, first: [] };
const FILE_STATS = { done: ONE_FILE, skipped: { files: 0, bytes: 0 }, damaged: NO_ERRORS };
const ROW_STATS = { ...createEmptyScanStats(), done: ONE_FILE };
const IMPORT_STATS = { ...createEmptyImportStats(), done: ONE_FILE, readCount: 1, keptCount: 1, files: 1 };
const VERIFY_PLAN = { batchCount: 1, size: ONE_FILE, stats: FILE_STATS, summary: { warnings: [] } };
const PHASE = { batches: 1, size: ONE_FILE };
const REPLICATION_STATS = { ...FILE_STATS, renamed: ONE_FILE, deleted: ONE_FILE, directories: 0 };
const TABLE = { cluster: {}, table: 't' };
const EXPORT_JOB = { snapshot: 's', target: 's', verifyTarget: true, compare: 'sample' };
const REPLACE_JOB = { ...EXPORT_JOB, clone: { ...TABLE, replace: true } };
const SCAN_JOB = { snapshot: TABLE, options: {} };
const POLICY_JOB = { scheduled: { name: 'p', webhook: { env: 'X' } }, destinations: [{ keep: {} }], compare: 'sample' };

/** Results for which every step succeeds. */
const STUBS = {
  verifySource: { files: 1001, bytes: 1001 },
  pinSnapshot: {},
  planCopy: { batches: 1, placements: [], toCopy: ONE_FILE },
  copyBatch: FILE_STATS,
  publishSnapshot: NO_ERRORS,
  verifyDestination: NO_ERRORS,
  compareSample: ROW_STATS,
  writeRecord: { snapshot: 's', damaged: NO_ERRORS, warnings: [] },
  checkClone: { exists: true },
  planRestore: REPLACE_JOB,
  planTableMetadata: { targets: [{ namespace: 'n' }], warnings: [] },
  findTables: { tables: ['t'] },
  findPolicyTables: { tables: ['t'], missing: [] },
  findClusterRoot: { root: {} },
  takeSnapshot: { creationTime: 0 },
  planScan: { partitions: [['', 1]], warnings: [], hasPinned: true },
  scanPartition: ROW_STATS,
  planImport: { partitionCount: 1, bytes: 1 },
  importPartition: IMPORT_STATS,
  planRegions: [1],
  writeRegionHFiles: IMPORT_STATS,
  planReplication: { removeOrMove: PHASE, emptyDirectories: PHASE, copy: PHASE },
  moveAndDeleteBatch: REPLICATION_STATS,
  replicateBatch: REPLICATION_STATS,
  finishReplication: {},
  planVerification: VERIFY_PLAN,
  verifyBatch: FILE_STATS,
  selectBackups: { backups: [{ snapshot: 's', table: 't' }], tablesWithoutBackup: [], unavailable: [], warnings: [] },
  planDrillVerification: VERIFY_PLAN,
  verifyDrillBatch: FILE_STATS,
  findDrillSource: {},
  pruneRoot: {},
};

const COPY = 'pinSnapshot, planCopy, copyBatch';
const PUBLISH = 'publishSnapshot, verifyDestination';
const EXPORT = `verifySource, ${COPY}, ${PUBLISH}, compareSample, writeRecord`;
const BACKUP = EXPORT.replace('pinSnapshot', 'pinSnapshot, stageMetadata');
const RESTORE = `findClusterRoot, planRestore, verifySource, checkClone, ${COPY}, ${PUBLISH}, planTableMetadata, createNamespaces, replaceTable: disable, replaceTable: save, replaceTable: roll back`;
const SCAN = 'planScan, scanPartition';
const DRILL = 'selectBackups, planDrillVerification, verifyDrillBatch';

test.for([
  ['exportSnapshot', EXPORT_JOB, EXPORT],
  ['createSnapshot', TABLE, 'findTables, takeSnapshot'],
  ['backUpTables', { copying: EXPORT_JOB }, `findTables, findClusterRoot, takeSnapshot, ${BACKUP}, dropSnapshot`],
  [
    'restoreTable',
    REPLACE_JOB,
    `${RESTORE}, replaceTable: enable, compareSample, applyTableMetadata, writeRecord, releaseTable`,
  ],
  ['countRows', SCAN_JOB, `${SCAN}, unpinSnapshots`],
  ['hashRows', SCAN_JOB, `${SCAN}, writeHashes, cleanUpScan, unpinSnapshots`],
  ['compareRows', SCAN_JOB, `${SCAN}, unpinSnapshots`],
  ['syncRows', { ...SCAN_JOB, repair: { puts: true } }, `${SCAN}, hasSnapshot, unpinSnapshots`],
  ['exportRows', SCAN_JOB, `${SCAN}, finishRowExport, cleanUpScan, unpinSnapshots`],
  [
    'importRows',
    { table: TABLE, output: {}, load: true },
    'planImport, importPartition, planRegions, writeRegionHFiles, loadHFiles, finishHFiles',
  ],
  [
    'replicateDirectory',
    {},
    'checkReplicationSource, planReplication, moveAndDeleteBatch, removeDirectories, replicateBatch, finishReplication',
  ],
  ['verifyBackup', {}, 'planVerification, verifyBatch, recordVerification, cleanUpVerification'],
  ['pruneRoot', {}, 'pruneRoot'],
  [
    'runDrill',
    {},
    `${DRILL}, ${SCAN}, unpinSnapshots, findDrillSource, cleanUpDrill, storeDrillReport, releaseBackups, storeAuditReport`,
  ],
  [
    'runPolicy',
    POLICY_JOB,
    `findPolicyTables, findClusterRoot, unsubscribePolicy, takeSnapshot, ${BACKUP}, dropSnapshot, pruneRoot, pruneCluster, recordOutcome`,
  ],
])('%s runs its steps in order', async ([workflowType, job, calls]) => {
  expect(await runWorkflow(workflowType, job, STUBS)).toEqual({ calls, status: 'COMPLETED' });
});

test.for([
  ['exportSnapshot', EXPORT_JOB, 'copyBatch', 'refused', `verifySource, ${COPY}, cleanUpExport`],
  ['exportSnapshot', EXPORT_JOB, 'copyBatch', 'denied', `verifySource, ${COPY}, cleanUpExport: keeping staged files`],
  ['exportSnapshot', EXPORT_JOB, 'copyBatch', 'unavailable', `verifySource, ${COPY}`],
  [
    'backUpTables',
    { copying: EXPORT_JOB },
    'copyBatch',
    'unavailable',
    `findTables, findClusterRoot, takeSnapshot, verifySource, pinSnapshot, stageMetadata, planCopy, copyBatch, cleanUpExport, dropSnapshot`,
  ],
  ['countRows', SCAN_JOB, 'scanPartition', 'damaged', `${SCAN}, unpinSnapshots`],
  ['hashRows', SCAN_JOB, 'scanPartition', 'damaged', `${SCAN}, unpinSnapshots, cleanUpScan`],
  ['compareRows', SCAN_JOB, 'scanPartition', 'damaged', `${SCAN}, cleanUpScan, unpinSnapshots`],
  ['syncRows', SCAN_JOB, 'scanPartition', 'damaged', `${SCAN}, cleanUpScan, unpinSnapshots`],
  ['exportRows', SCAN_JOB, 'scanPartition', 'damaged', `${SCAN}, unpinSnapshots, cleanUpScan`],
  [
    'importRows',
    { table: TABLE, output: {} },
    'importPartition',
    'damaged',
    'planImport, importPartition, cleanUpImport',
  ],
  [
    'replicateDirectory',
    {},
    'planReplication',
    'denied',
    'checkReplicationSource, planReplication, cleanUpReplication: keeping staged files',
  ],
  ['verifyBackup', {}, 'verifyBatch', 'denied', 'planVerification, verifyBatch, cleanUpVerification'],
  [
    'runDrill',
    {},
    'verifyDrillBatch',
    'damaged',
    `${DRILL}, cleanUpDrill, storeDrillReport, releaseBackups, storeAuditReport`,
  ],
  [
    'runPolicy',
    POLICY_JOB,
    'takeSnapshot',
    'denied',
    'findPolicyTables, findClusterRoot, unsubscribePolicy, takeSnapshot, dropSnapshot, pruneCluster, recordOutcome, sendAlert',
  ],
])('%s cleans up after a failure (%#)', async ([workflowType, job, activity, kind, calls]) => {
  expect(await runWorkflow(workflowType, job, { ...STUBS, [activity]: failWith(kind) })).toEqual({
    calls,
    status: 'FAILED',
  });
});

test('a restore whose rollback fails returns to the safety snapshot and enables the table', async () => {
  const replaceTable = ({ step }) => step === 'roll back' && failWith('refused')();
  expect(await runWorkflow('restoreTable', REPLACE_JOB, { ...STUBS, replaceTable })).toEqual({
    calls: `${RESTORE}, replaceTable: undo, replaceTable: enable, cleanUpExport, releaseTable`,
    status: 'FAILED',
  });
});

test('an export copies again what was deleted before it was published', async () => {
  const publishSnapshot = vi.fn(() => NO_ERRORS).mockReturnValueOnce({ count: 1, first: [] });
  const { calls } = await runWorkflow('exportSnapshot', EXPORT_JOB, { ...STUBS, publishSnapshot });
  expect(calls).toBe(EXPORT.replace('copyBatch', 'copyBatch, publishSnapshot, planCopy, copyBatch'));
});

test('a small export plans while it pins, and verifies while it publishes', async () => {
  const publishSnapshot = vi.fn(() => NO_ERRORS);
  const stubs = { ...STUBS, verifySource: ONE_FILE, pinSnapshot: { plan: STUBS.planCopy }, publishSnapshot };
  const { calls } = await runWorkflow('exportSnapshot', EXPORT_JOB, stubs);
  expect(calls).toBe('verifySource, pinSnapshot, copyBatch, publishSnapshot, compareSample, writeRecord');
  expect(publishSnapshot.mock.calls[0][0]).toMatchObject({ alsoVerifies: true });
});
