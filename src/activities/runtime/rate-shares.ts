// Each worker reads a run's controls and running activities from Temporal, and takes the share of the rate limit that its
// own activities are of the total. That needs no workflow task, so a suspended worker blocks no other.
import { Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import { optionalTsToMs } from '@temporalio/common/time';
import type { ActivityEnvelope, RunInfo, RunMemo } from '../../temporal/protocol.ts';
import { describeWorkflowTree, listStartedActivities, type WorkflowTree } from '../../temporal/workflow-tree.ts';
import { getCurrentRate, type RunControls } from '../../transfer/run-controls.ts';
import { TransferLimiter } from '../../transfer/transfer-limiter.ts';
import { getHeartbeatIntervalMs } from './heartbeater.ts';

const POLL_INTERVAL_MS = 500;
/** Without a limit there is no share to compute, and a poll only looks for new controls. */
const UNLIMITED_POLL_INTERVAL_MS = 1000;
const DESCRIBE_TIMEOUT_MS = 3000;
/** A worker that has missed this many heartbeats is dead or suspended, and its share goes to the others. */
const MAX_MISSED_HEARTBEATS = 3;
/** A tracker outlives the gap between two batches, and so does the credit of its token bucket. */
const IDLE_TIMEOUT_MS = 1000;

const trackers = new Map<string, RateShareTracker>();

/** Counts the current activity towards this process's share of the run's limits, until the result is disposed. */
export async function acquireRateShare({
  run,
  controls,
  workflowId,
}: ActivityEnvelope): Promise<Disposable & { limiter: TransferLimiter }> {
  const { client, info } = Context.current();
  const tracker = trackers.getOrInsertComputed((run.top ?? run).id, () => new RateShareTracker(client, run, controls));
  const unregister = tracker.register(`${workflowId} ${info.activityId}`);
  if (hasLimit(controls)) await tracker.firstPoll;
  return { limiter: tracker.limiter, [Symbol.dispose]: unregister };
}

function hasLimit({ cap, mappers, paused }: RunControls): boolean {
  return cap !== undefined || mappers !== undefined || paused === true;
}

class RateShareTracker {
  readonly limiter = new TransferLimiter();
  readonly firstPoll: Promise<void>;
  private readonly client: Client;
  private readonly run: RunInfo;
  private controls: RunControls;
  private readonly localActivities: string[] = [];
  private remoteActivities: string[] = [];
  private lastUsedAt = performance.now();

  constructor(client: Client, run: RunInfo, controls: RunControls) {
    this.client = client;
    this.run = run;
    this.controls = controls;
    this.firstPoll = this.poll();
  }

  /** Returns the function that unregisters the activity. */
  register(activityKey: string): () => void {
    this.localActivities.push(activityKey);
    this.applyShare();
    return () => {
      this.localActivities.splice(this.localActivities.indexOf(activityKey), 1);
      this.remoteActivities = this.remoteActivities.filter((other) => other !== activityKey);
      this.lastUsedAt = performance.now();
      this.applyShare();
    };
  }

  private async poll(): Promise<void> {
    const { id, workflowId } = this.run.top ?? this.run;
    // While Temporal is unreachable every worker keeps its share, so the total holds.
    const tree = await this.client
      .withDeadline(Date.now() + DESCRIBE_TIMEOUT_MS, () => describeWorkflowTree(this.client, workflowId))
      .catch(() => undefined);
    if (tree) {
      this.controls = (tree[0].memo as RunMemo | undefined)?.controls ?? this.controls;
      this.remoteActivities = this.findRemoteActivities(tree);
    }
    this.applyShare();
    if (this.localActivities.length === 0 && performance.now() - this.lastUsedAt > IDLE_TIMEOUT_MS) trackers.delete(id);
    else setTimeout(() => this.poll(), hasLimit(this.controls) ? POLL_INTERVAL_MS : UNLIMITED_POLL_INTERVAL_MS).unref();
  }

  private applyShare(): void {
    const localCount = this.localActivities.length;
    if (localCount === 0) return;
    const remoteCount = this.remoteActivities.filter((key) => !this.localActivities.includes(key)).length;
    const share = localCount / (localCount + remoteCount);
    const { cap, mappers, paused } = this.controls;
    // The cancellation that follows a pause arrives only with the next heartbeat.
    const rate = paused ? 0 : getCurrentRate(cap, new Date());
    this.limiter.setShare({ rate: rate && rate * share, files: mappers && Math.max(1, Math.floor(mappers * share)) });
  }

  private findRemoteActivities(tree: WorkflowTree): string[] {
    const started = listStartedActivities(tree).map((activity) => ({
      ...activity,
      seenAt: Math.max(optionalTsToMs(activity.lastHeartbeatTime) ?? 0, optionalTsToMs(activity.lastStartedTime) ?? 0),
    }));
    // The newest heartbeat stands in for the server's clock.
    const cutoff =
      Math.max(...started.map(({ seenAt }) => seenAt)) - MAX_MISSED_HEARTBEATS * getHeartbeatIntervalMs(this.run);
    return started
      .filter(
        ({ lastWorkerIdentity, seenAt }) => lastWorkerIdentity !== this.client.options.identity && seenAt > cutoff,
      )
      .map(({ workflowId, activityId }) => `${workflowId} ${activityId}`);
  }
}
