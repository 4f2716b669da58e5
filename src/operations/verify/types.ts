// The input and result of a verification. Workflows import this module.

import {
  addTotals,
  createEmptyTotals,
  type FileErrors,
  type FileProblem,
  type FileTotals,
} from '../../common/transfer-stats.ts';
import type { Root } from '../../store/root.ts';

export interface VerifyJob {
  root: Root;
  snapshot: string;
  /** Stores the plan in place of `root`, which may be read-only. */
  planRoot?: Root;
}

export interface Verification extends FileTotals {
  kind: 'verify';
  snapshot: string;
  root: string;
  deep: boolean;
  ok: boolean;
  expired: boolean;
  /** These were checked by their block checksums alone. */
  filesWithoutReceipt: number;
  problemCount: number;
  /** The first thousand. */
  problems: FileProblem[];
  warnings: string[];
}

/** The outcome for some of a snapshot's files. */
export interface VerifyStats {
  /** Files that were read. */
  done: FileTotals;
  damaged: FileErrors;
  /** Damage was found, and the root is read-only. */
  hasUnrecordedDamage?: boolean;
}

export const MAX_LISTED_PROBLEMS = 1000;

const UNRECORDED_DAMAGE_WARNING =
  'The damage could not be recorded because the root is read-only. Verify again with write access, so that the next export repairs it.';

export function createVerifyStats(): VerifyStats {
  return { done: createEmptyTotals(), damaged: { count: 0, first: [] } };
}

export function mergeVerifyStats(a: VerifyStats, b: VerifyStats): VerifyStats {
  const first = [...a.damaged.first, ...b.damaged.first].slice(0, MAX_LISTED_PROBLEMS);
  return {
    done: addTotals(a.done, b.done),
    damaged: { count: a.damaged.count + b.damaged.count, first },
    hasUnrecordedDamage: a.hasUnrecordedDamage || b.hasUnrecordedDamage,
  };
}

/** What a verification knows from the manifest, the listings and the record. */
export type SnapshotSummary = Omit<Verification, 'kind' | 'deep' | 'ok' | 'problemCount' | 'problems'>;

export function buildVerification(summary: SnapshotSummary, stats: VerifyStats, deep: boolean): Verification {
  const { count, first } = stats.damaged;
  return {
    kind: 'verify',
    ...summary,
    deep,
    ok: count === 0,
    problemCount: count,
    problems: first.toSorted((a, b) => (a.path < b.path ? -1 : 1)),
    warnings: [...summary.warnings, ...(stats.hasUnrecordedDamage ? [UNRECORDED_DAMAGE_WARNING] : [])],
  };
}
