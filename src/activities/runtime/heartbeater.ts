import type { Context } from '@temporalio/activity';
import type { MetricCounter } from '@temporalio/common';
import { SnapferryError } from '../../common/errors.ts';
import type { FileTotals } from '../../common/transfer-stats.ts';
import { EMBEDDED_HEARTBEAT_SECONDS, type Heartbeat, type RunInfo } from '../../temporal/protocol.ts';

export const PROGRESS_INTERVAL_MS = 500;
/** A longer gap between two failures was spent without a worker, and is not part of the outage. */
const MAX_RETRY_GAP_MS = 10 * 60_000;

export function getHeartbeatIntervalMs({ heartbeatSeconds = EMBEDDED_HEARTBEAT_SECONDS }: RunInfo): number {
  return heartbeatSeconds * 1000;
}

/** Sends an attempt's heartbeats and counts its bytes, until it is disposed. */
export class Heartbeater {
  private readonly context: Context;
  private readonly bytesCounter: MetricCounter;
  private readonly timer: NodeJS.Timeout;
  private heartbeat: Heartbeat;
  private getProgress?: () => FileTotals;
  private lastSent: { at: number; waitReason?: string };

  constructor(context: Context, run: RunInfo, abort: (reason: unknown) => void) {
    this.context = context;
    this.bytesCounter = context.metricMeter.createCounter(
      'snapferry_bytes',
      undefined,
      'Bytes copied, compared or scanned',
    );
    this.heartbeat = context.info.heartbeatDetails ?? {};
    this.lastSent = { at: performance.now(), waitReason: this.heartbeat.waitReason };
    const timeoutMs = context.info.heartbeatTimeoutMs ?? Infinity;
    let tickedAt = performance.now();
    this.timer = setInterval(() => {
      this.updateProgress();
      const now = performance.now();
      // The operator should not have to wait a whole interval for the reason of a wait.
      if (
        now - this.lastSent.at >= getHeartbeatIntervalMs(run) ||
        this.heartbeat.waitReason !== this.lastSent.waitReason
      )
        this.send();
      // The process was suspended, and Temporal has given the work to another attempt by now.
      if (now - tickedAt > timeoutMs) {
        const seconds = Math.round((now - tickedAt) / 1000);
        abort(
          new SnapferryError(
            'unavailable',
            `No heartbeat for ${seconds} s (timeout ${timeoutMs / 1000} s); the attempt was aborted.`,
          ),
        );
      }
      tickedAt = now;
    }, PROGRESS_INTERVAL_MS);
  }

  setProgressSource(getProgress: () => FileTotals): void {
    this.getProgress = getProgress;
  }

  setWaitReason(waitReason: string): void {
    this.heartbeat = { ...this.heartbeat, waitReason };
  }

  /** Passes the outage on to the next attempt. Returns the milliseconds that it has lasted since the last progress. */
  recordOutage(waitReason: string): number {
    this.updateProgress();
    const now = Date.now();
    const { waitedMs = 0, lastFailedAt = now } = this.heartbeat.outage ?? {};
    const outage = {
      waitedMs: waitedMs + (now - lastFailedAt < MAX_RETRY_GAP_MS ? now - lastFailedAt : 0),
      lastFailedAt: now,
    };
    this.heartbeat = { ...this.heartbeat, outage, waitReason };
    this.send();
    return outage.waitedMs;
  }

  [Symbol.dispose](): void {
    clearInterval(this.timer);
    this.updateProgress();
  }

  private updateProgress(): void {
    const done = this.getProgress?.();
    const newBytes = (done?.bytes ?? 0) - (this.heartbeat.done?.bytes ?? 0);
    if (newBytes <= 0) return;
    this.heartbeat = { done };
    this.bytesCounter.add(newBytes);
  }

  private send(): void {
    this.context.heartbeat(this.heartbeat);
    this.lastSent = { at: performance.now(), waitReason: this.heartbeat.waitReason };
  }
}
