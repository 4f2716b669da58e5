import * as z from 'zod/mini';
import english from 'zod/v4/locales/en.js';
import { SnapferryError } from '../../common/errors.ts';
import { getCanonicalTimeZone } from '../../common/time-zones.ts';
import type { RateLimit } from '../../transfer/run-controls.ts';
import type { ClusterOption, TableOption } from '../clusters.ts';
import type { RootOption } from '../roots.ts';

/**
 * The options type of a zod shape. Published declarations keep only the doc comments written in a plain object literal,
 * so an options type also intersects the type of each shape that it spreads.
 */
export type InferShape<Shape extends z.core.$ZodShape> = z.infer<z.ZodMiniObject<Shape>>;

export const optionalBoolean = z.optional(z.boolean());
export const optionalString = z.optional(z.string().check(z.minLength(1)));
export const optionalCount = z.optional(z.int().check(z.gte(0)));
export const optionalPositiveCount = z.optional(z.int().check(z.positive()));
const rateSchema = z.number().check(z.positive());

// Only the outer structure is validated here. `toRoot` and `toCluster` validate the rest.
const urlSchema = z.union([z.string(), z.looseObject({ url: z.string() })]);
export const rootSchema: z.ZodMiniType<RootOption> = urlSchema;
export const clusterSchema: z.ZodMiniType<ClusterOption> = urlSchema;
export const tableSchema: z.ZodMiniType<TableOption> = z.union([
  z.string(),
  z.looseObject({ cluster: clusterSchema, table: z.string() }),
]);
export const timeZoneSchema = z
  .string()
  .check(z.refine(getCanonicalTimeZone, 'not a time zone, such as Europe/Berlin'));

function isSortedByMinute(periods: { minute: number }[]): boolean {
  return periods.every(({ minute }, index) => minute > (periods[index - 1]?.minute ?? -1));
}

export const rateLimitSchema: z.ZodMiniType<RateLimit> = z.union([
  rateSchema,
  z.strictObject({
    timeZone: timeZoneSchema,
    periods: z
      .array(z.strictObject({ minute: z.int().check(z.gte(0), z.lt(24 * 60)), rate: z.optional(rateSchema) }))
      .check(z.minLength(1), z.refine(isSortedByMinute, 'not sorted by minute')),
  }),
]);

export const runOptionsShape = {
  /** The total rate limit in bytes per second, or a timetable of limits. */
  maxRate: z.optional(rateLimitSchema),
  /** The maximum number of files or row ranges in flight, across all workers. */
  mappers: optionalPositiveCount,
  /** The task queue of a fleet's workers. Defaults to `SNAPFERRY_TASK_QUEUE`, then `snapferry`. */
  taskQueue: optionalString,
  /** How long to retry an unreachable store. Defaults to one hour, or two minutes for the first request. */
  patienceSeconds: z.optional(z.number().check(z.gte(0))),
  /** Start the run without running a worker in this process. */
  detach: optionalBoolean,
  /** The history length at which a workflow continues as new. */
  historyEvents: z.optional(z.int().check(z.gte(50))),
};
export const runOptionsSchema = z.strictObject(runOptionsShape);
export type RunOptions = InferShape<typeof runOptionsShape>;

/** Throws a usage error for invalid options. Plain JavaScript callers have no types to catch a misspelt one. */
export function validateOptions(schema: z.ZodMiniType, value: unknown): void {
  const { error } = schema.safeParse(value, { error: english().localeError });
  if (error)
    throw new SnapferryError(
      'usage',
      error.issues.map(({ path, message }) => [...path, ` ${message}`].join(':').trim()).join('; '),
    );
}
