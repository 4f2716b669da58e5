import { join } from 'node:path';
import { ApplicationFailure, Context } from '@temporalio/activity';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { afterAll, beforeAll } from 'vitest';
import { buildStartOptions } from '../../src/temporal/protocol.ts';
import { getServer } from './servers.ts';
import { connectToTemporal } from './temporal.ts';

/** A stub that fails as an activity of ours does. */
export const failWith = (kind) => () => {
  throw ApplicationFailure.nonRetryable('injected', kind, { kind, message: 'injected' });
};

/**
 * Runs the built workflows on the shared Temporal, with stubs for `activityNames`.
 * A stub is a result or a function. One that is not given returns undefined.
 */
export function useStubWorker(activityNames) {
  const taskQueue = crypto.randomUUID();
  const runs = new Map();
  const resources = new AsyncDisposableStack();
  let client: Awaited<ReturnType<typeof connectToTemporal>>;

  async function callStub(input) {
    const { stubs, calls } = runs.get((input.run.top ?? input.run).workflowId);
    const call = [input.activity, input.step, input.keepsStagedFiles && 'keeping staged files'];
    calls.push(call.filter(Boolean).join(': '));
    const stub = stubs[input.activity];
    return {
      callToken: input.callToken,
      result: typeof stub === 'function' ? await stub(input, Context.current()) : stub,
    };
  }

  beforeAll(async () => {
    Runtime.install({
      logger: new DefaultLogger(
        'ERROR',
        ({ message, meta }) => meta?.sdkComponent === 'workflow' || console.error(message, meta),
      ),
      shutdownSignals: [],
    });
    const { address } = getServer('temporal');
    client = await connectToTemporal(address);
    const connection = await NativeConnection.connect({ address });
    const worker = await Worker.create({
      connection,
      taskQueue,
      workflowBundle: { codePath: join(import.meta.dirname, '../../dist/workflows.bundle.js') },
      activities: Object.fromEntries(activityNames.map((name) => [name, callStub])),
    });
    const running = worker.run();
    resources.defer(async () => {
      worker.shutdown();
      await running;
      await Promise.all([connection.close(), client.connection.close()]);
    });
  });
  afterAll(() => resources.disposeAsync());

  /** Returns the activities that were called, in order, and the workflow's final status. */
  return async (workflowType, job, stubs) => {
    const workflowId = crypto.randomUUID();
    const calls = [];
    runs.set(workflowId, { stubs, calls });
    const run = { id: workflowId, workflowId, owner: 'test', startedAt: new Date().toISOString() };
    const handle = await client.workflow.start(workflowType, {
      workflowId,
      taskQueue,
      ...buildStartOptions('Test', { job, run, controls: {} }),
    });
    await handle.result().catch(() => {});
    return { calls: calls.join(', '), status: (await handle.describe()).status.name };
  };
}
