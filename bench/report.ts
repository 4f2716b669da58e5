import type { Usage } from './measure.ts';

export interface Target {
  what: string;
  value: number;
  atLeast?: number;
  atMost?: number;
}

export interface Result {
  name: string;
  runs?: Record<string, Usage>;
  targets?: Target[];
  error?: string;
  /** Includes setup and verification. */
  seconds: number;
}

// Each returns an empty list if the peer did not run.
export const getSpeedup = (runs, peer: string, atLeast?: number): Target[] =>
  runs[peer] ? [{ what: `times as fast as ${peer}`, value: runs[peer].wall / runs.snapferry.wall, atLeast }] : [];

export const getWallRatio = (runs, peer: string, atMost?: number): Target[] =>
  runs[peer] ? [{ what: `wall time over ${peer}'s`, value: runs.snapferry.wall / runs[peer].wall, atMost }] : [];

export const getCpuRatio = (runs, peer: string, atMost?: number): Target[] =>
  runs[peer] ? [{ what: `CPU over ${peer}'s`, value: runs.snapferry.cpu / runs[peer].cpu, atMost }] : [];

export const getWorkerMemory = ({ workerMB }: Usage, atMost: number): Target[] => [
  { what: "worker's peak, MB", value: workerMB, atMost },
];

/** Undefined for a measurement without a bound. */
export function isMet({ value, atLeast, atMost }: Target) {
  if (atLeast !== undefined) return value >= atLeast;
  return atMost === undefined ? undefined : value <= atMost;
}

export function toMarkdown(results: Result[]) {
  const runs = results.flatMap(({ name, runs = {} }) =>
    Object.entries(runs).map(([program, { wall, cpu, serverCpu, peakMB, workerMB }]) => [
      ...[name, program, ...[wall, cpu, serverCpu, peakMB].map(formatNumber)],
      program.startsWith('snapferry') ? formatNumber(workerMB) : '',
    ]),
  );
  const targets = results.flatMap(({ name, targets = [], error }) =>
    error
      ? [[name, error.split('\n')[0], '**failed**']]
      : targets.map(({ what, value }) => [name, what, formatNumber(value)]),
  );
  return [
    formatTable(['Case', 'Program', 'Wall s', 'CPU s', "Servers' CPU s", 'Peak MB', 'Worker MB'], runs),
    formatTable(['Case', 'Figure', 'Measured'], targets),
  ].join('\n');
}

export function toJson(results: Result[]) {
  const pickUsage = ({ wall, cpu, serverCpu, peakMB, workerMB }: Usage) => ({ wall, cpu, serverCpu, peakMB, workerMB });
  return results.map(({ runs = {}, targets = [], ...rest }) => ({
    ...rest,
    runs: Object.fromEntries(Object.entries(runs).map(([program, run]) => [program, pickUsage(run)])),
    targets: targets.map((target) => ({ ...target, met: isMet(target) })),
  }));
}

function formatNumber(value: number) {
  return value.toFixed(value < 10 ? 2 : Number(value < 100));
}

function formatTable(headers: string[], rows: string[][]) {
  return [headers, headers.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |\n`).join('');
}
