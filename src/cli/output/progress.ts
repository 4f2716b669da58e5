import type { FileTotals } from '../../common/transfer-stats.ts';
import { formatBytes, formatSeconds } from '../../common/units.ts';
import { printNotice } from './print.ts';
import { ProgressLog } from './progress-log.ts';

const RATE_WINDOW_MS = 10_000;
const BAR_WIDTH = 20;

export interface ProgressUpdate {
  step: string;
  done?: FileTotals;
  total?: FileTotals;
  notes?: string[];
}

/** Shows progress on stderr: a bar on a terminal, otherwise lines. */
export class ProgressDisplay {
  private isBarVisible = false;
  private step = '';
  private lastNotes = '';
  private readonly log = new ProgressLog();
  private samples: { at: number; bytes: number }[] = [];

  show({ step, done, total, notes = [] }: ProgressUpdate): void {
    if (step !== this.step) [this.step, this.samples] = [step, []];
    const position = done && total ? `: ${formatProgress(done, total)}` : '';
    const speed = done && total ? this.formatSpeed(done, total) : '';
    if (!process.stderr.isTTY) {
      this.log.write({ step, position, speed, notes });
      return;
    }
    const notesText = notes.join('\n');
    if (notesText !== this.lastNotes && notesText !== '') {
      this.stop();
      printNotice(notesText);
    }
    this.lastNotes = notesText;
    this.drawBar(total?.bytes ? (done?.bytes ?? 0) / total.bytes : 0, `${step}${position}${speed}`);
  }

  stop(): void {
    if (this.isBarVisible) {
      process.stderr.cursorTo(0);
      process.stderr.clearLine(0);
    }
    this.isBarVisible = false;
  }

  private drawBar(fraction: number, text: string): void {
    const bar = '█'.repeat(Math.round(Math.min(1, fraction) * BAR_WIDTH)).padEnd(BAR_WIDTH, '░');
    process.stderr.cursorTo(0);
    // A line that wraps cannot be overwritten. A terminal of unknown width reports 0 columns.
    process.stderr.write(`${bar} ${text}`.slice(0, (process.stderr.columns || 80) - 1));
    process.stderr.clearLine(1);
    this.isBarVisible = true;
  }

  private formatSpeed(done: FileTotals, total: FileTotals): string {
    const now = performance.now();
    if (now - (this.samples.at(-1)?.at ?? -Infinity) > 200) this.samples.push({ at: now, bytes: done.bytes });
    this.samples = this.samples.filter(({ at }) => now - at < RATE_WINDOW_MS);
    const [first = { at: now, bytes: 0 }] = this.samples;
    const rate = now - first.at > 900 ? ((done.bytes - first.bytes) * 1000) / (now - first.at) : 0;
    return rate > 0
      ? `, ${formatBytes(rate)}/s, ${formatSeconds(Math.max(0, total.bytes - done.bytes) / rate)} left`
      : '';
  }
}

export function formatProgress(done: FileTotals, total: FileTotals): string {
  return `${formatBytes(done.bytes)} of ${formatBytes(total.bytes)}, ${done.files} of ${total.files} ${total.unit ?? 'files'}`;
}
