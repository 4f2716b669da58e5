import { html, type Markup } from '../../repository/pages/html.ts';
import { formatTime } from '../../repository/pages/page.ts';
import type { Overview, TableOverview } from './overview.ts';

export const TONES = {
  good: 'good',
  damaged: 'bad',
  archived: 'bad',
  'future-dated': 'bad',
  unchecked: 'plain',
} as const;

const MINUTE_MS = 60_000;
const DAY_MS = 1440 * MINUTE_MS;
const TICK_INTERVALS_MS = [
  ...[1, 5, 15, 60, 180, 360, 720].map((minutes) => minutes * MINUTE_MS),
  ...[1, 2, 7, 14, 30, 90, 180, 365, 1826, 3652].map((days) => days * DAY_MS),
];
const MAX_TICKS = 8;
const [LEFT, WIDTH, AXIS_Y, MAX_BAR_HEIGHT] = [40, 910, 78, 48];

/** All tables share one span, which ends now. A later date is drawn at its end. */
export function getTimeSpan({ tables, at }: Overview): { from: number; to: number } {
  // HBase leaves the time at 0 in some old snapshots, which would compress the rest of the timeline.
  const times = tables.flatMap(({ backups }) => backups.map(({ takenAt }) => Date.parse(takenAt))).filter(Boolean);
  const to = Date.parse(at);
  return { from: times.reduce((a, b) => Math.min(a, b), to - 5 * MINUTE_MS), to };
}

/** Renders a bar per backup (solid for the copied bytes), a marker per drill and a band per recovery window. Shapes duplicate the colour coding. */
export function renderTimeline(
  { table, backups, drills, windows = [] }: TableOverview,
  { from, to }: ReturnType<typeof getTimeSpan>,
): Markup {
  const getX = (time: number): number =>
    Math.round(LEFT + (WIDTH * Math.max(0, Math.min(time, to) - from)) / (to - from));
  const tickInterval = TICK_INTERVALS_MS.find((step) => (to - from) / step <= MAX_TICKS) ?? to - from;
  const ticks: Markup[] = [];
  for (let time = Math.ceil(from / tickInterval) * tickInterval; time <= to; time += tickInterval) {
    const label = tickInterval < DAY_MS ? formatTime(time).slice(5, 16) : formatTime(time).slice(0, 10);
    ticks.push(html`<line x1="${getX(time)}" x2="${getX(time)}" y1="20" y2="${AXIS_Y + 5}"/>
<text x="${getX(time)}" y="${AXIS_Y + 20}" text-anchor="middle">${label}</text>`);
  }

  const maxBytes = backups.reduce((max, { bytes }) => Math.max(max, bytes), 1);
  const renderBar = (x: number, bytes: number, opacity: number): Markup => {
    const height = Math.max(3, Math.round((MAX_BAR_HEIGHT * Math.min(bytes, maxBytes)) / maxBytes));
    return html`<rect x="${x - 3}" y="${AXIS_Y - height}" width="6" height="${height}" opacity="${opacity}"/>`;
  };
  const bars = backups.map(({ snapshot, takenAt, state, bytes, bytesCopied = 0 }) => {
    const x = getX(Date.parse(takenAt));
    const cross =
      TONES[state] === 'bad' && html`<path d="M${x - 4} 19l8 8m0 -8l-8 8" stroke="currentColor" stroke-width="2"/>`;
    return html`<g class="backup ${TONES[state]}"><title>${snapshot}, ${formatTime(takenAt)}: ${state}</title>
${renderBar(x, bytes, 0.4)}${renderBar(x, bytesCopied, 1)}${cross}</g>\n`;
  });
  const bands = windows.map((window) => {
    const [start, end] = [getX(Date.parse(window.from)), getX(Date.parse(window.to))];
    return html`<g class="window good"><title>Restorable to any time from ${formatTime(window.from)} to ${formatTime(window.to)}</title>
<rect x="${start}" y="${AXIS_Y + 1}" width="${Math.max(2, end - start)}" height="6"/></g>\n`;
  });
  const markers = drills
    .filter(({ finishedAt }) => Date.parse(finishedAt) >= from)
    .map(({ snapshot, passed, finishedAt }) => {
      const shape = passed ? 'm0 2l6 6l-6 6l-6 -6z' : 'm-6 3h12l-6 11z';
      return html`<path class="drill ${passed ? 'good' : 'bad'}" d="M${getX(Date.parse(finishedAt))} 0${shape}">
<title>Drill of ${snapshot}, ${formatTime(finishedAt)}: ${passed ? 'passed' : 'failed'}</title></path>\n`;
    });
  return html`<div class="wide"><svg viewBox="0 0 990 104" role="img" aria-label="Backups of ${table} over time">
${ticks}<line x1="0" x2="990" y1="${AXIS_Y}" y2="${AXIS_Y}"/>${bands}${bars}${markers}</svg></div>`;
}
