import { formatSeconds } from '../../common/units.ts';
import { formatZonedTime, printNotice } from './print.ts';

/** Lines become rarer as a step ages: each interval is a tenth of its age, within these bounds. */
const [MIN_INTERVAL_MS, MAX_INTERVAL_MS] = [5000, 60_000];
/** Without progress, a reminder follows after this long, and then each time the stall has doubled. */
const FIRST_REMINDER_MS = 60_000;

/** Writes progress as timestamped lines, for a log file. It repeats no line. */
export class ProgressLog {
  private step?: string;
  private position = '';
  private stepStartedAt = 0;
  private changedAt = 0;
  private printedAt = 0;
  private isPrinted = true;
  /** The reasons printed since the last progress. Attempts alternate between a few, which differ in counts and times. */
  private readonly printedReasons = new Set<string>();
  private lastReason = '';

  /** `position` is the progress of `step`, and `speed` its rate. Each includes its separator. */
  write({ step, position, speed, notes }: { step: string; position: string; speed: string; notes: string[] }): void {
    const now = performance.now();
    const isNewStep = step !== this.step;
    if (isNewStep) this.stepStartedAt = now;
    if (isNewStep || position !== this.position) {
      [this.step, this.position, this.changedAt, this.isPrinted, this.lastReason] = [step, position, now, false, ''];
      if (isNewStep || notes.length === 0) this.printedReasons.clear();
    }
    const intervalMs = Math.min(MAX_INTERVAL_MS, Math.max(MIN_INTERVAL_MS, (now - this.stepStartedAt) / 10));
    const stalledMs = now - this.changedAt;
    this.lastReason = notes.join(' ') || this.lastReason;

    if (!this.isPrinted && (isNewStep || now - this.printedAt >= intervalMs)) {
      [this.printedAt, this.isPrinted] = [now, true];
      printLine(`${step}${position}${speed}`);
    } else if (stalledMs >= Math.max(FIRST_REMINDER_MS, 2 * (this.printedAt - this.changedAt))) {
      this.printedAt = now;
      const duration = formatSeconds(Math.floor(stalledMs / 1000));
      const state = position ? `no progress for ${duration}` : `running for ${duration}`;
      printLine(`${step}${position}, ${state}. ${this.lastReason}`.trim());
    }
    for (const note of notes) {
      const key = note.replace(/\d+/g, '0');
      if (!this.printedReasons.has(key)) printLine(note);
      this.printedReasons.add(key);
    }
  }
}

function printLine(text: string): void {
  printNotice(`${formatZonedTime(Date.now())} ${text}`);
}
