import { randomUUID } from 'node:crypto';
import { getScheduledRun } from '../../operations/schedule/types.ts';
import { sendAlert } from '../../operations/schedule/webhook.ts';
import type { ScheduleStore } from './schedule-store.ts';

/** Reverts outside changes to the embedded server's schedules, and reports each to `onNotice` and to its webhook. */
export async function revertAndReport(store: ScheduleStore, onNotice: (text: string) => void): Promise<void> {
  for (const { scheduled, change } of await store.revertChanges()) {
    const { kind, name, webhook } = scheduled;
    const message = `The schedule of ${kind} ${name} was ${change} outside snapferry, and has been restored. To change it, use "snapferry policy".`;
    onNotice(`Warning: ${message}`);
    if (!webhook) continue;
    const alert = {
      kind,
      name,
      workflowId: getScheduledRun(scheduled).workflowId,
      runId: randomUUID(),
      at: new Date().toISOString(),
      message,
    };
    await sendAlert(webhook, alert).catch((error: Error) => onNotice(`Warning: No alert was sent. ${error.message}`));
  }
}
