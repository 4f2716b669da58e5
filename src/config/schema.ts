// The schema of snapferry.yaml. `npm run schema` generates snapferry.schema.json from it.
import * as z from 'zod/mini';
import { COMPARE_MODES } from '../common/compare-mode.ts';
import { getCanonicalTimeZone } from '../common/time-zones.ts';
import { parseRetentionSeconds, parseSeconds, parseSize } from '../common/units.ts';
import { checkTableName } from '../hbase/rpc/address.ts';
import { checkTableGlob } from '../operations/backup/wildcards.ts';
import { PICK_MODES } from '../operations/drill/types.ts';
import { parseCron } from '../operations/schedule/cron.ts';
import { NAME_PATTERN } from './find.ts';
import { parseRateLimit } from './rate-limit.ts';
import { formatError } from './yaml-file.ts';

function describeField<Schema extends z.ZodMiniType>(description: string, schema: Schema): Schema {
  return schema.check(z.describe(description));
}

function optionalField<Schema extends z.ZodMiniType>(description: string, schema: Schema): z.ZodMiniOptional<Schema> {
  return describeField(description, z.optional(schema));
}

const text = z.string().check(z.trim(), z.minLength(1, 'The value is empty.'));

/** A string that `parse` converts. An exception becomes a validation issue. */
function parseWith<Value>(parse: (text: string) => Value): z.ZodMiniType<Value, string> {
  return z.pipe(
    text,
    z.transform((input: string, { issues }) => {
      try {
        return parse(input);
      } catch (error) {
        issues.push({ code: 'custom', input, message: formatError(error), continue: true });
        return undefined as Value;
      }
    }),
  );
}

function validateWith(check: (text: string) => unknown): z.ZodMiniType<string, string> {
  return parseWith((input) => {
    check(input);
    return input;
  });
}

function acceptOneOrMore<Value, Input>(item: z.ZodMiniType<Value, Input>): z.ZodMiniType<Value[], Input | Input[]> {
  const list = z.array(item).check(z.minLength(1, 'The list is empty.'));
  return z.pipe(
    z.union([item, list]),
    z.transform((value) => [value].flat() as Value[]),
  );
}

function mapByName<Schema extends z.ZodMiniType>(item: Schema): z.ZodMiniRecord<z.ZodMiniString<string>, Schema> {
  return z.record(z.string().check(z.regex(NAME_PATTERN, 'A name is up to 63 letters, digits, "_" and "-".')), item);
}

function createDurationSchema(parse: (text: string) => number): z.ZodMiniType<number, string> {
  return parseWith((input) => {
    const value = parse(input);
    if (value >= 1) return Math.round(value);
    throw new Error('Expected at least one second.');
  });
}

const seconds = createDurationSchema(parseSeconds);

const timeZone = validateWith((input) => {
  // Intl accepts abbreviations and any letter case, but Temporal does not.
  const canonicalName = /^(UTC|[A-Z][a-z]+(\/[A-Z][\w+-]*)+)$/.test(input) && getCanonicalTimeZone(input);
  if (!canonicalName || (canonicalName !== input && canonicalName.toLowerCase() === input.toLowerCase()))
    throw new Error(`Expected a time zone such as ${canonicalName || 'Europe/Berlin'}.`);
});

const settings = z.record(z.string(), z.union([z.string(), z.number(), z.boolean()]));

const root = z.union([
  text,
  z.strictObject({
    url: describeField('A URL, or a path relative to this file.', text),
    s3: z.optional(
      z.strictObject({
        endpoint: z.optional(text),
        profile: optionalField("The profile in the worker's AWS files that has the credentials.", text),
        region: z.optional(text),
        pathStyle: z.optional(z.boolean()),
        encryption: z.optional(z.enum(['AES256', 'aws:kms', 'aws:kms:dsse'])),
        kmsKeyId: z.optional(text),
      }),
    ),
    hadoop: optionalField("Properties that override the worker's site files.", settings),
  }),
]);

const cluster = z.union([
  text,
  z.strictObject({
    url: describeField('hbase://MASTER:16000 or hbase+zk://ZOOKEEPER:2181, with commas between several.', text),
    root: optionalField("The cluster's hbase.rootdir: a root's name, a path or a URL.", text),
    conf: optionalField("The directory of the cluster's site files, on the worker.", text),
    keytab: optionalField('The path of a keytab on the worker. Its first principal is used.', text),
    ticketCache: optionalField('The path of a Kerberos ticket cache on the worker.', text),
    settings: optionalField('HBase and Hadoop properties that override the site files.', settings),
  }),
]);

const count = z.optional(z.int().check(z.gte(0, 'Expected 0 or more.')));
const keep = z
  .strictObject({
    last: count,
    hourly: count,
    daily: count,
    weekly: count,
    monthly: count,
    yearly: count,
    atMost: describeField('The maximum number of backups that the other rules keep.', count),
  })
  .check(
    z.refine(
      (rules) => Object.values(rules).some(Boolean),
      'These rules keep nothing. Set at least one count above 0.',
    ),
  );

const webhook = z.union([
  text,
  z.strictObject({
    env: describeField(
      "The variable in the worker's environment that holds the URL.",
      z.string().check(z.regex(/^[A-Za-z_]\w*$/, 'Expected the name of a variable, not its value.')),
    ),
  }),
]);

const defaults = {
  timeZone: optionalField(
    'The time zone of cron expressions, timetables, retention periods and times on the command line. Default: UTC.',
    timeZone,
  ),
  webhook: optionalField('Receives an alert for each failed run.', webhook),
};

/** The fields that policies and drills share. */
const scheduleFields = {
  cron: optionalField('One or more five-field cron expressions.', acceptOneOrMore(validateWith(parseCron))),
  every: optionalField(
    'One or more intervals, such as 6h. They are aligned to the Unix epoch.',
    acceptOneOrMore(seconds),
  ),
  ...defaults,
  maxRate: optionalField(
    'The total rate limit, such as 400MiB, or a timetable: 08:00=50MiB,20:00=off.',
    validateWith(parseRateLimit),
  ),
  mappers: optionalField(
    'The maximum number of files or row ranges in flight.',
    z.int().check(z.positive('Expected 1 or more.')),
  ),
  waitForStore: optionalField('How long to retry an unreachable store. Default: 1h.', seconds),
  taskQueue: optionalField("The task queue of the fleet's workers. Default: snapferry.", text),
};

const destination = z.union([
  text,
  z.strictObject({
    root: describeField("A root's name, a path or a URL.", text),
    keep: optionalField("Overrides the policy's retention rules.", keep),
    mirror: optionalField(
      'Copy the backups from the first destination instead of from the cluster. Default: false.',
      z.boolean(),
    ),
    storageClass: optionalField('An S3 storage class or an HDFS storage policy for the store files.', text),
    lock: optionalField(
      'S3 Object Lock on each backup.',
      z.strictObject({ mode: z.enum(['governance', 'compliance']), for: createDurationSchema(parseRetentionSeconds) }),
    ),
  }),
]);

const policy = z.strictObject({
  cluster: optionalField("A cluster's name or URL.", text),
  directory: optionalField(
    "Instead of a cluster: an HDFS directory or an Ozone bucket, as a root's name or a URL.",
    text,
  ),
  delete: optionalField('Delete replica files that no longer exist in the directory. Default: false.', z.boolean()),
  tables: optionalField('Table names, in which * and ? are wildcards.', acceptOneOrMore(parseWith(checkTableGlob))),
  pattern: optionalField(
    'A regular expression that must match the entire table name.',
    validateWith((input) => new RegExp(input, 'u')),
  ),
  continuous: optionalField('Also archive the WALs, for point-in-time restores. Default: false.', z.boolean()),
  maxRetained: optionalField(
    'With continuous: the unread WALs that the cluster may retain. Default: 64GiB.',
    parseWith(parseSize),
  ),
  compare: optionalField('Which rows of each backup to compare. Default: sample.', z.enum(COMPARE_MODES)),
  metadata: optionalField(
    'Store namespaces, ACLs, quotas and this policy with each backup. Default: true.',
    z.boolean(),
  ),
  ...scheduleFields,
  keep: optionalField(
    'How many good backups of each table, or snapshots of the directory, to keep. Default: all.',
    keep,
  ),
  destinations: optionalField(
    'The destination roots. Without any, snapshots stay on the cluster. For a directory, each is a replica.',
    acceptOneOrMore(destination),
  ),
});

const drill = z.strictObject({
  root: describeField("A root's name, a path or a URL.", text),
  tables: optionalField(
    'The tables to drill. Default: all tables that have backups in the root.',
    acceptOneOrMore(parseWith(checkTableName)),
  ),
  sourceCluster: optionalField('The id or the root of the one cluster whose backups are drilled. Default: all.', text),
  pick: optionalField('Which good backup of each table to drill. Default: newest.', z.enum(PICK_MODES)),
  cluster: optionalField(
    'The cluster to restore on. Without one, the drill reads every byte and row from the files.',
    text,
  ),
  target: optionalField('The maximum restore duration, such as 4h.', seconds),
  maxAge: optionalField("The maximum age of each table's newest good backup, such as 26h.", seconds),
  source: optionalField("The root of the source snapshots. Default: from each backup's record.", text),
  reports: optionalField("The root for the drill's plans and reports, if the backup root is read-only.", text),
  ...scheduleFields,
});

export const configSchema = z.strictObject({
  ...defaults,
  roots: z.nullish(mapByName(root)),
  clusters: z.nullish(mapByName(cluster)),
  policies: z.nullish(mapByName(policy)),
  drills: describeField('With neither cron nor every, a drill runs each quarter.', z.nullish(mapByName(drill))),
});

export type ConfigFile = z.output<typeof configSchema>;
export type RootEntry = z.output<typeof root>;
export type ClusterEntry = z.output<typeof cluster>;
export type PolicyEntry = z.output<typeof policy>;
export type DrillEntry = z.output<typeof drill>;
export type WebhookEntry = z.output<typeof webhook>;

export function buildJsonSchema(): object {
  return { ...z.toJSONSchema(configSchema, { io: 'input', target: 'draft-7' }), title: 'snapferry.yaml' };
}

/** The keys at every nesting level. */
export function listKnownKeys(): string[] {
  const keys: string[] = [];
  JSON.stringify(buildJsonSchema(), (key, value) => {
    if (key === 'properties') keys.push(...Object.keys(value));
    return value;
  });
  return keys;
}
