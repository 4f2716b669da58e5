import { hash } from 'node:crypto';
import * as z from 'zod/mini';
import { SnapferryError } from '../../common/errors.ts';
import { formatTableUrl } from '../../hbase/rpc/address.ts';
import { packKeys } from '../../operations/undelete/key-list.ts';
import type { KeyChunk, UndeleteJob } from '../../operations/undelete/types.ts';
import { intersectRanges, parseKey, type RowRange } from '../../rows/scan/keys.ts';
import { formatRootUrl } from '../../store/root.ts';
import { type TableOption, toTableRef } from '../clusters.ts';
import type { RunRequest } from '../run-manager.ts';
import { type BackupOption, parseBackupOption, type RecoveryOptions, recoveryShape } from './backup-option.ts';
import { boundsShape, prefixShape, type RowBounds, type RowPrefix, toPrefixRange } from './row-options.ts';
import { type InferShape, optionalBoolean, type RunOptions, runOptionsShape, validateOptions } from './validate.ts';
import { buildWorkflowId } from './workflow-id.ts';

/** HBase stores a row key's length as a signed 16-bit integer. */
const MAX_KEY_BYTES = 32_767;

const undeleteShape = {
  ...runOptionsShape,
  ...recoveryShape,
  ...boundsShape,
  ...prefixShape,
  /** Select only these rows, each as bytes or as text with `\xNN` escapes. */
  rows: z.optional(z.array(z.union([z.string(), z.instanceof(Uint8Array) as z.ZodMiniType<Uint8Array>]))),
  /** Each is `family` or `family:qualifier`. */
  families: z.optional(z.array(z.string()).check(z.minLength(1))),
  /** Write the cells. Without it, the run is a preview. */
  apply: optionalBoolean,
  /** Write visibility labels and cell ACLs unchanged. By default, columns that have them are refused. */
  carryLabels: optionalBoolean,
};
const undeleteSchema = z.strictObject(undeleteShape);
export type UndeleteOptions = RunOptions & RecoveryOptions & RowBounds & RowPrefix & InferShape<typeof undeleteShape>;

export function buildUndeleteRequest(backup: BackupOption, table: TableOption, options: UndeleteOptions): RunRequest {
  validateOptions(undeleteSchema, options);
  const { rows, families, apply = false, carryLabels } = options;
  const range = toPrefixRange(options);
  const keyChunks = rows && packSelectedKeys(rows, range);
  const job: UndeleteJob = {
    ...parseBackupOption(backup, options),
    table: toTableRef(table),
    range,
    families,
    keyListHash: keyChunks && hash('sha256', keyChunks.join()),
    apply,
    carryLabels,
  };
  return {
    workflowType: 'undeleteRows',
    // Undeletes do not conflict: of two that write a column, the first wins.
    workflowId: buildWorkflowId('undelete', JSON.stringify(job), job.table.table),
    title: `${apply ? 'Undelete' : 'Preview an undelete'} in ${formatTableUrl(job.table)} from ${formatRootUrl(job.source)}`,
    job,
    attachments: { keyChunks },
  };
}

function packSelectedKeys(rows: (string | Uint8Array)[], range: RowRange): KeyChunk[] {
  const keys = rows.map((row) => (typeof row === 'string' ? parseKey(row) : Buffer.from(row)).toString('hex'));
  const invalid = keys.find(({ length }) => length === 0 || length > 2 * MAX_KEY_BYTES);
  if (invalid !== undefined)
    throw new SnapferryError('usage', `A row key has 1 to ${MAX_KEY_BYTES} bytes, not ${invalid.length / 2}.`);
  const selected = keys.filter((key) => intersectRanges(range, { startRow: key, stopRow: `${key}00` }));
  if (selected.length > 0) return packKeys(selected);
  throw new SnapferryError(
    'usage',
    keys.length === 0 ? 'The list of rows is empty.' : 'No listed row is within the selected range or prefix.',
  );
}
