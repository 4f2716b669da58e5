import { type DrillResult, describeFailures } from '../../operations/drill/types.ts';
import { getRestoreFailure, type RestoreAllResult, type RestoreResult } from '../../operations/restore/types.ts';
import {
  type CompareResult,
  type CountResult,
  HIDDEN_CELLS_HINT,
  LABELLED_CELLS_HINT,
} from '../../operations/row-scan/types.ts';
import type { UndeleteResult } from '../../operations/undelete/types.ts';
import type { Verification } from '../../operations/verify/types.ts';
import type { FailureDetails } from '../../temporal/protocol.ts';

/** Why a run that did all of its work has failed regardless. Undefined if it is not. */
export function getNegativeVerdict(
  result: CompareResult | CountResult | DrillResult | RestoreResult | RestoreAllResult | UndeleteResult | Verification,
): FailureDetails | undefined {
  if (result.kind === 'restore' || result.kind === 'restore-all') return getRestoreFailure(result);
  if (result.kind === 'count' && result.rows !== (result.expectedCount ?? result.rows))
    return { kind: 'damaged', message: `There are ${result.rows} rows, not the expected ${result.expectedCount}.` };
  if (result.kind === 'compare' && !result.equal) {
    const { ROWSWITHDIFFS: rows, HASHES_NOT_MATCHED: batches } = result.counters;
    const message =
      rows > 0
        ? `The two differ in ${rows} ${rows === 1 ? 'row' : 'rows'}.`
        : `The target does not match ${batches} of the hashes.`;
    return { kind: 'damaged', message };
  }
  if (result.kind === 'verify' && !result.ok)
    return {
      kind: 'damaged',
      message: `${result.problemCount} of the ${result.files} files of ${result.snapshot} cannot be read.`,
    };
  if (result.kind === 'drill' && !result.passed) {
    const failures = result.drills.flatMap(({ failure }) => failure ?? []);
    const worst = failures.find(({ kind }) => kind === 'damaged') ?? failures[0];
    const kind = result.tablesWithoutBackup.length > 0 || !worst ? 'damaged' : worst.kind;
    return { kind, message: describeFailures(result) ?? 'The drill failed.', hint: worst?.hint };
  }
  if (result.kind === 'undelete' && result.columnsNotVisible > 0) {
    const message = `${result.columnsNotVisible} columns ${result.applied ? 'do' : 'would'} not show after the undelete.`;
    return { kind: 'damaged', message, hint: HIDDEN_CELLS_HINT };
  }
  if (result.kind === 'undelete' && result.columnsRefused > 0) {
    const message = `${result.columnsRefused} columns with a visibility label or a cell ACL were refused.`;
    return { kind: 'refused', message, hint: LABELLED_CELLS_HINT };
  }
  return undefined;
}
