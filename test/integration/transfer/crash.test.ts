// Stops an export dead at each write in turn. The steps are called as the workflow calls them, without Temporal.

import { expect, test } from 'vitest';
import { buildExportRequest } from '../../../src/client/requests/export.ts';
import { snapshotInfo, verifySnapshot } from '../../../src/client/root-snapshots.ts';
import { createTransferStats } from '../../../src/common/transfer-stats.ts';
import { createExportContext, writeRunMarker } from '../../../src/operations/export/context.ts';
import { copyBatch } from '../../../src/operations/export/copy-batch.ts';
import { abortExport, finishExport } from '../../../src/operations/export/finish.ts';
import { checkTargetFree, pinDestination } from '../../../src/operations/export/pin.ts';
import { planCopy } from '../../../src/operations/export/plan.ts';
import { publishSnapshot, recoverOverwrite } from '../../../src/operations/export/publish.ts';
import { verifySource } from '../../../src/operations/export/source.ts';
import { TransferLimiter } from '../../../src/transfer/transfer-limiter.ts';
import { createTestRoot, expectNoWorkingFiles } from '../../support/backups.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { requireServers } from '../../support/servers.ts';
import { writeSnapshot } from '../../support/synthetic.ts';

await requireServers('minio');

const CRASH = new Error('crash');

function crashAfterWrites(store, writes) {
  const injectCrashes = (owner, names) => {
    const wrapped = names.map((name) => [
      name,
      async (...args) => (writes-- > 0 ? owner[name](...args) : Promise.reject(CRASH)),
    ]);
    return { ...owner, ...Object.fromEntries(wrapped) };
  };
  return {
    ...injectCrashes(store, ['write', 'remove', 'removeDirectory']),
    fileSystem: store.fileSystem && injectCrashes(store.fileSystem, ['rename']),
  };
}

async function prepare(options) {
  const { job, workflowId } = buildExportRequest(options);
  const context = await createExportContext({
    job,
    run: { id: crypto.randomUUID(), workflowId, owner: 'test', startedAt: new Date().toISOString() },
  });
  const sourceInfo = await verifySource(context);
  await checkTargetFree(context, sourceInfo);
  await writeRunMarker(context);
  await recoverOverwrite(context);
  const { directory, batches } = await planCopy(
    context,
    await pinDestination(context, sourceInfo),
    undefined,
    async () => ({}),
  );
  for (let index = 0; index < batches; index++)
    await copyBatch(context, {
      directory,
      index,
      isRetry: false,
      limiter: new TransferLimiter(),
      setProgressSource() {},
    });
  return { context, sourceInfo };
}

async function publishAndFinish({ context, sourceInfo }, writes = Infinity) {
  const crashingContext = { ...context, destination: crashAfterWrites(context.destination, writes) };
  await publishSnapshot(crashingContext, sourceInfo, true);
  await finishExport(crashingContext, sourceInfo, createTransferStats(), { compared: false });
}

test.for([
  ['disk', 'rerun'],
  ['disk', 'cancel'],
  ['minio', 'rerun'],
  ['minio', 'cancel'],
])(
  'an -overwrite on %s that dies at any write leaves one whole snapshot, and a %s settles it',
  async ([kind, next]) => {
    const from = createTempDirectory();
    writeSnapshot(from, 'old', [3000], { description: { creationTime: 1 } });
    writeSnapshot(from, 'new', [3000, 3000], { first: 1, description: { creationTime: 2 } });
    const seen = new Set();
    for (let writes = 0, crashed = true; crashed; writes++) {
      const to = createTestRoot(kind);
      const options = { target: 'x', from, to, overwrite: true };
      /** Each snapshot has as many files as its creation time says, so a mixed pair shows. */
      async function listVisibleFiles() {
        const { creationTime, record } = await snapshotInfo(to, 'x');
        expect(await verifySnapshot(to, 'x')).toMatchObject({ ok: true, files: creationTime });
        return { creationTime, isRecorded: record !== undefined };
      }
      await publishAndFinish(await prepare({ ...options, snapshot: 'old' }));
      const run = await prepare({ ...options, snapshot: 'new' });
      crashed = await publishAndFinish(run, writes).then(
        () => false,
        (error) => error === CRASH || Promise.reject(error),
      );
      const afterCrash = await listVisibleFiles();
      seen.add(afterCrash.creationTime);

      await (next === 'rerun' ? publishAndFinish(run) : abortExport(run.context, run.sourceInfo));
      const stands = next === 'rerun' || (afterCrash.creationTime === 2 && afterCrash.isRecorded);
      expect(await listVisibleFiles()).toEqual({ creationTime: stands ? 2 : 1, isRecorded: true });
      await expectNoWorkingFiles(to);
    }
    expect([...seen]).toEqual([1, 2]);
  },
);
