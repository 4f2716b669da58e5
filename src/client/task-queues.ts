import type { TemporalService } from './connection.ts';

export function resolveTaskQueue(given?: string): string {
  return given ?? (process.env.SNAPFERRY_TASK_QUEUE || 'snapferry');
}

/** Returns the identities of the workers that have polled the task queue in the last five minutes. */
export async function listPollers({ connection, settings }: TemporalService, name: string): Promise<string[]> {
  const { pollers } = await connection.workflowService.describeTaskQueue({
    namespace: settings.namespace,
    taskQueue: { name },
  });
  return pollers.map(({ identity }) => identity ?? '');
}
