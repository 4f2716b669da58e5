import * as z from 'zod/mini';
import { SnapferryError } from '../../common/errors.ts';
import { formatTableUrl } from '../../hbase/rpc/address.ts';
import type { ImportJob } from '../../operations/row-import/types.ts';
import { parseKey } from '../../rows/scan/keys.ts';
import { formatRootUrl } from '../../store/root.ts';
import { type TableOption, toTableRef } from '../clusters.ts';
import { type RootOption, toRoot } from '../roots.ts';
import type { RunRequest } from '../run-manager.ts';
import {
  type CellWriteOptions,
  cellWriteShape,
  prefixShape,
  type RowPrefix,
  type RowSlice,
  sliceShape,
  toPrefixRange,
  toScanOptions,
} from './row-options.ts';
import {
  type InferShape,
  optionalBoolean,
  optionalString,
  type RunOptions,
  rootSchema,
  runOptionsShape,
  validateOptions,
} from './validate.ts';
import { buildWorkflowId } from './workflow-id.ts';

const familyName = z.string().check(z.minLength(1));

const importShape = {
  ...runOptionsShape,
  ...sliceShape,
  ...prefixShape,
  ...cellWriteShape,
  /** Maps families in the files to families of the table. `families` uses the names in the files. */
  renames: z.optional(z.record(familyName, familyName)),
  /** The name of a function in the workers' `plugins.cellFilters`. */
  filter: optionalString,
  /** A new directory. Cells are written to HFiles there instead of through the region servers. */
  bulkOutput: z.optional(rootSchema),
  /** Bulk load the HFiles. `bulkOutput` must be on HBase's file system. */
  load: optionalBoolean,
};
const importSchema = z.strictObject(importShape);

export type RowImportOptions = RunOptions & RowSlice & RowPrefix & CellWriteOptions & InferShape<typeof importShape>;

export function buildRowImportRequest(table: TableOption, input: RootOption, options: RowImportOptions): RunRequest {
  validateOptions(importSchema, options);
  const { renames, filter, bulkOutput, load, carryLabels, safetySnapshot } = options;
  const { startTime, endTime, columns } = toScanOptions(options);
  for (const column of columns ?? []) parseKey(column);
  if (load && bulkOutput === undefined)
    throw new SnapferryError(
      'usage',
      '--load requires --bulk-output.',
      "Specify a new directory on HBase's file system for the HFiles.",
    );
  const job: ImportJob = {
    kind: 'rows-import',
    table: toTableRef(table),
    input: toRoot(input),
    rules: { ...toPrefixRange(options), startTime, endTime, columns, renames, carryLabels },
    filter,
    output: bulkOutput === undefined ? undefined : toRoot(bulkOutput),
    load,
    skipSafetySnapshot: safetySnapshot === false || undefined,
  };
  const output = job.output && formatRootUrl(job.output);
  return {
    workflowType: 'importRows',
    workflowId: buildWorkflowId('rows-import', output ?? JSON.stringify(job)),
    title: `Import the rows in ${formatRootUrl(job.input)} into ${output && !load ? 'HFiles for ' : ''}${formatTableUrl(job.table)}`,
    job,
  };
}
