// Runs a replication's steps without Temporal, with a simulated crash at any write.
import { randomUUID } from 'node:crypto';
import { expect } from 'vitest';
import { createSourceSnapshot, resolveSourceSnapshot } from '../../../src/operations/replicate/base.ts';
import { openReplicaContext, readState } from '../../../src/operations/replicate/context.ts';
import { copyReplicaBatch } from '../../../src/operations/replicate/copy-batch.ts';
import { finishReplica } from '../../../src/operations/replicate/finish.ts';
import { planReplica } from '../../../src/operations/replicate/plan.ts';
import { removeEmptyDirectories, removeOrMoveBatch } from '../../../src/operations/replicate/remove-or-move.ts';
import { createEmptyReplicaStats, mergeReplicaStats } from '../../../src/operations/replicate/types.ts';
import { openStore } from '../../../src/store/open.ts';
import { parseRoot } from '../../../src/store/registry.ts';
import { TransferLimiter } from '../../../src/transfer/transfer-limiter.ts';
import { createRandomMutator, createSeededRandom, readReplicaAndSnapshot } from '../../support/directories.ts';
import { SimulatedCrash, writeFaultInjector } from './write-fault-injector.ts';

/** Returns a function that resumes the run after its last completed step, as Temporal would. */
export function createReplicationRun(source, destination, flags = {}) {
  const job = {
    source: parseRoot(source.url),
    destination,
    delete: false,
    overwrite: false,
    checksum: false,
    ...flags,
  };
  const run = { id: randomUUID(), workflowId: 'test', owner: 'test', startedAt: new Date().toISOString() };
  const [results, attempted] = [new Map(), new Set()];
  async function runStep(name, work) {
    const isRetry = attempted.has(name);
    attempted.add(name);
    if (!results.has(name)) results.set(name, await work(isRetry));
    return results.get(name);
  }
  return async ({ afterPlan = () => {} } = {}) => {
    const origin = await runStep('origin', () => resolveSourceSnapshot(job, run));
    const context = await openReplicaContext({ job, run, origin });
    const plan = await runStep('plan', async () =>
      planReplica(context, await createSourceSnapshot(context), undefined),
    );
    await afterPlan(origin);
    let stats = createEmptyReplicaStats();
    async function runPhase({ directory, batches }, work) {
      for (let index = 0; index < batches; index++) {
        const request = { directory, index, limiter: new TransferLimiter(), setProgressSource() {} };
        const done = await runStep(`${directory}/${index}`, (isRetry) => work(context, { ...request, isRetry }));
        stats = mergeReplicaStats(stats, done);
      }
    }
    await runPhase(plan.removeOrMove, removeOrMoveBatch);
    stats = { ...stats, skipped: { files: 0, bytes: 0 } };
    await runStep('sweep', () => removeEmptyDirectories(context, plan.emptyDirectories));
    await runPhase(plan.copy, copyReplicaBatch);
    return finishReplica(context, plan, stats);
  };
}

/**
 * Each round changes the source and replicates it through crashes. After some, a new run starts on a changed source.
 */
export async function expectCrashRecovery(source, destination, { seed, rounds, appends }) {
  const random = createSeededRandom(seed);
  const applyChanges = createRandomMutator(source, random, { appends });
  const createRun = () => createReplicationRun(source, destination, { delete: true });
  let crashCount = 0;
  let base: string | undefined;
  await applyChanges(8);
  for (let round = 0; round < rounds; round++) {
    await applyChanges(6);
    let [resume, result] = [createRun(), undefined];
    for (let attempt = 0; !result; attempt++) {
      writeFaultInjector.writesLeft = attempt < 3 ? random(22) : Infinity;
      result = await resume().catch((error) => expect(error).toBeInstanceOf(SimulatedCrash) && undefined);
      await writeFaultInjector.reset();
      if (result) break;
      crashCount++;
      const state = await readState(await openStore(destination));
      if (state?.base) expect(await source.snapshots()).toContain(state.base);
      if (random(2) > 0) continue;
      await applyChanges(3);
      resume = createRun();
    }
    const [actual, expected] = await readReplicaAndSnapshot(source, result.snapshot, destination);
    expect(actual, `seed ${seed}, round ${round}`).toEqual(expected);
    expect(result, result.fallback).toMatchObject({ method: base ? 'diff' : expect.any(String), warnings: [] });
    expect(await source.snapshots()).toEqual([result.snapshot]);
    base = result.snapshot;
  }
  expect(crashCount).toBeGreaterThan(rounds / 2);
  expect(await createRun()()).toMatchObject({ base, filesCopied: 0, filesRenamed: 0, filesDeleted: 0, method: 'diff' });
}
