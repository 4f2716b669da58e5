import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { findFreePort, startServer } from './processes.ts';
import { getProgramPath } from './tools.ts';

/** A Temporal service as a fleet would use it. It keeps its state over a restart. */
export async function startTemporal(directory) {
  const port = await findFreePort();
  const flags = `--headless --ip 127.0.0.1 --port ${port} --sqlite-pragma journal_mode=WAL --sqlite-pragma synchronous=NORMAL`;
  const start = () =>
    startServer(
      getProgramPath('temporal'),
      ['server', 'start-dev', '--db-filename', join(directory, 'temporal.db'), ...flags.split(' ')],
      {
        log: join(directory, 'temporal.log'),
        env: { TEMPORAL_VERSION_CHECK_DISABLED: '1' },
        async ready() {
          const socket = connect(port, '127.0.0.1');
          return once(socket, 'connect').finally(() => socket.destroy());
        },
      },
    );
  let server = await start();
  return {
    address: `127.0.0.1:${port}`,
    stop: () => server.stop(),
    async restart() {
      await server.stop();
      server = await start();
    },
  };
}

export async function connectToTemporal(address) {
  const { Client, Connection } = await import('@temporalio/client');
  return new Client({ connection: await Connection.connect({ address }) });
}

/** The histories of a workflow's latest run and of those that it continued from, oldest first. */
export async function fetchHistories(client, workflowId) {
  const histories = [];
  let runId: string | undefined;
  do {
    histories.unshift(await client.workflow.getHandle(workflowId, runId).fetchHistory());
    runId = histories[0].events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
  } while (runId);
  return histories;
}

/** The histories of a workflow and of all of its descendants, each with its workflow id. */
export async function fetchHistoryTree(client, workflowId) {
  const own = await fetchHistories(client, workflowId);
  const children = own
    .flatMap(({ events }) => events)
    .flatMap((event) => event.childWorkflowExecutionStartedEventAttributes ?? []);
  const descendants = await Promise.all(
    children.map(({ workflowExecution }) => fetchHistoryTree(client, workflowExecution.workflowId)),
  );
  return [...own.map((history) => ({ workflowId, history })), ...descendants.flat()];
}
