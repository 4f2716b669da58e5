import { SnapferryError } from '../../common/errors.ts';
import { describeFileErrors } from '../../common/transfer-stats.ts';
import { type DrillReport, describeVerification } from '../../operations/drill/report.ts';
import type { DrillResult } from '../../operations/drill/types.ts';
import { describeDifference } from '../../operations/row-scan/types.ts';
import { getNegativeVerdict } from '../../workflows/runtime/verdict.ts';
import { formatColumns, print, printJson, printWarnings } from './print.ts';

/** Prints the result, then throws unless every drill passed. */
export function printDrillResult(result: DrillResult, json: boolean | undefined): void {
  const { drills, auditPage } = result;
  printWarnings([result, ...drills].flatMap(({ warnings }) => warnings));
  if (json) printJson(result);
  else print([...drills.map(formatReport), ...(auditPage ? [`Audit report: ${auditPage}`] : [])].join('\n\n'));
  const verdict = getNegativeVerdict(result);
  if (verdict) throw new SnapferryError(verdict.kind, verdict.message, verdict.hint);
}

function formatReport(report: DrillReport): string {
  const { snapshot, passed, checks, damaged, differences, page } = report;
  return [
    `${snapshot}: ${passed ? `passed. ${describeVerification(report)}` : 'FAILED.'}`,
    formatColumns(checks.map(({ name, outcome, detail }) => [`  ${name}`, outcome, detail])),
    ...(damaged ? ['Damaged files:', describeFileErrors(damaged)] : []),
    ...(differences ? ['The first differences:', ...differences.first.map(describeDifference)] : []),
    ...(page ? [`Report: ${page}`] : []),
  ].join('\n');
}
