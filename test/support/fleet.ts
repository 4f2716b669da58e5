import { afterAll, beforeAll } from 'vitest';
import { getServer } from './servers.ts';
import { connectToTemporal, fetchHistoryTree } from './temporal.ts';

/** The built library on the shared Temporal, with a worker in this process on a queue of this file's own. */
export function useFleet(workerOptions = {}) {
  const fleet = {};
  beforeAll(async () => {
    const library = await import('../../dist/index.js');
    fleet.env = { TEMPORAL_ADDRESS: getServer('temporal').address, SNAPFERRY_TASK_QUEUE: `queue-${process.pid}` };
    Object.assign(process.env, fleet.env);
    fleet.worker = await library.startWorker(workerOptions);
    fleet.ferry = await library.Snapferry.connect();
    fleet.export = async (options) => (await fleet.ferry.export(options)).result();
    Object.assign(fleet, library);
  });
  afterAll(async () => {
    await fleet.worker.stop();
    await fleet.ferry.close();
  });
  return fleet;
}

export async function getScheduledCopies(workflowId) {
  const client = await connectToTemporal(getServer('temporal').address);
  const histories = (await fetchHistoryTree(client, workflowId)).map(({ history }) => history);
  await client.connection.close();
  const scheduled = histories.flatMap(({ events }) =>
    events.flatMap((event) => event.activityTaskScheduledEventAttributes ?? []),
  );
  return { histories, copies: scheduled.filter(({ activityType }) => activityType.name === 'copyBatch') };
}
