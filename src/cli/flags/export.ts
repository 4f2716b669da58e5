import { type Command, InvalidArgumentError, Option } from 'commander';
import type { ExportOptions, RateLimit, RootOption } from '../../client/index.ts';
import { SnapferryError } from '../../common/errors.ts';
import { MiB } from '../../common/units.ts';
import type { Capability } from '../../store/backend.ts';
import { hasCapability, parseRoot, resolveRootUrl } from '../../store/registry.ts';
import { printNotice } from '../output/print.ts';
import { CLUSTER_FLAG, resolveTable } from './cluster.ts';
import { addS3WriteFlags, buildLock, type CopyFlags, createCompareFlag, resolveDestination } from './copy.ts';
import { HadoopProperties } from './hadoop-properties.ts';
import { addSideFlags, getS3Flags, PROPERTY_FLAG, type SideFlags } from './root.ts';
import { addRunFlags, buildRunOptions } from './run.ts';
import { parseCount } from './values.ts';

export interface ExportFlags extends CopyFlags, SideFlags {
  snapshot: string;
  copyTo: string;
  copyFrom?: string;
  target?: string;
  overwrite?: boolean;
  checksumVerify: boolean;
  sourceVerify: boolean;
  targetVerify: boolean;
  resetTtl?: boolean;
  chuser?: string;
  chgroup?: string;
  chmod?: number;
  bandwidth?: number;
  storagePolicy?: Record<string, string>;
  customFileGrouper?: string;
  fileLocationResolver?: string;
  dryRun?: boolean;
  allowDamaged?: boolean;
  clone?: string;
  cluster?: string;
}

/** ExportSnapshot's default, which means no rate limit. */
const UNLIMITED_BANDWIDTH = 2 ** 31 - 1;

const UNSUPPORTED_HADOOP_FLAGS: Record<string, string> = {
  conf: 'Put the file in HADOOP_CONF_DIR or HBASE_CONF_DIR, or pass its keys with -D.',
  fs: 'Use -Dfs.defaultFS=URL.',
  jt: 'No MapReduce job runs; omit the flag.',
  libjars: 'No JVM runs; omit the flag.',
  files: 'No MapReduce job runs; omit the flag.',
  archives: 'No MapReduce job runs; omit the flag.',
  tokenCacheFile: 'Set HADOOP_TOKEN_FILE_LOCATION where the worker runs.',
};

export function addExportFlags(command: Command): Command {
  command
    .optionsGroup("ExportSnapshot's flags (one dash or two):")
    .requiredOption('--snapshot <name>', 'the snapshot to export')
    .requiredOption('--copy-to <root>', 'the destination root')
    .option('--copy-from <root>', 'the source root (default: hbase.rootdir)')
    .option('--target <name>', "the snapshot's name in the destination")
    .option('--overwrite', 'replace a different snapshot of that name, after the new one is verified')
    .option(
      '--no-checksum-verify',
      'compare existing destination files by length only; copied bytes are always verified',
    )
    .option('--no-source-verify', 'accept a source whose regions leave a gap')
    .option('--no-target-verify', 'skip verification of the published snapshot')
    .option('--reset-ttl', 'remove the TTL from the copy')
    .option('--chuser <user>', 'the owner of new files and directories')
    .option('--chgroup <group>', 'the group of new files and directories')
    .option('--chmod <mode>', 'the mode of new files and directories, in octal', parseMode)
    .option('--mappers <count>', 'maximum number of files in flight, across all workers', parseCount)
    .option('--bandwidth <MiB/s>', 'the rate limit: per mapper with -mappers, otherwise in total', parseBandwidth)
    .option('--storage-policy <f=HOT&g=COLD>', 'an HDFS storage policy for each column family', parseStoragePolicies)
    .option(
      '--custom-file-grouper <name>',
      'how to group files into batches: block-location, or a grouper registered with startWorker',
    )
    .option(
      '--file-location-resolver <name>',
      'which host copies each file: block-location, or a locator registered with startWorker',
    )
    .option(...PROPERTY_FLAG)
    .optionsGroup('S3:')
    .option('--endpoint <url>', 'the S3 endpoint (default: AWS_ENDPOINT_URL, else AWS)');
  addSideFlags(command, { from: 'source', to: 'destination' });
  addS3WriteFlags(command)
    .optionsGroup('Other options:')
    .option('--clone <table>', 'clone this table from the copy; the destination must be the root of its cluster')
    .option(...CLUSTER_FLAG)
    .addOption(createCompareFlag('sample'))
    .option('--dry-run', 'report what would be copied and the estimated duration')
    .option('--allow-damaged', 'publish even if source files fail their checksums, and list them in the record');
  for (const [flag, hint] of Object.entries(UNSUPPORTED_HADOOP_FLAGS)) {
    const rejectFlag = (): never => {
      throw new SnapferryError('usage', `Hadoop's flag -${flag} is not supported.`, hint);
    };
    command.addOption(new Option(`--${flag} <value>`).hideHelp().argParser(rejectFlag));
  }
  return addRunFlags(command);
}

export async function buildExportOptions(flags: ExportFlags): Promise<ExportOptions> {
  const properties = new HadoopProperties(flags.D);
  const getProperty = (key: string): string | undefined => properties.get(`snapshot.export.${key}`);
  const from = properties.resolveRoot(
    'from',
    flags.copyFrom ?? (await properties.getClusterRoot('-copy-from')),
    getS3Flags(flags, 'from'),
  );
  const to = resolveDestination(flags.copyTo, { ...flags, ...getS3Flags(flags, 'to') }, properties);
  if (flags.cluster !== undefined && flags.clone === undefined)
    throw new SnapferryError('usage', '--cluster requires --clone.');

  const { scheme } = parseRoot(to.url, to);
  /** Like ExportSnapshot, ignores a setting that the destination does not support, but prints a notice. */
  const ifSupported = <T>(capability: Capability, flag: string, value: T | undefined): T | undefined => {
    const isApplicable = hasCapability(to.url, capability);
    if (!isApplicable && value !== undefined) printNotice(`Ignoring ${flag}: a ${scheme}:// root does not support it.`);
    return isApplicable ? value : undefined;
  };
  const policies = { ...properties.getByPrefix('snapshot.export.storage.policy.family.'), ...flags.storagePolicy };
  const mappers = flags.mappers || parseCount(getProperty('format.splits') ?? '0') || undefined;
  return {
    ...buildRunOptions(flags),
    snapshot: flags.snapshot,
    target: flags.target,
    from,
    to,
    overwrite: flags.overwrite,
    resetTtl: flags.resetTtl,
    verifySource: flags.sourceVerify,
    verifyTarget: flags.targetVerify,
    checksumVerify: flags.checksumVerify,
    allowDamaged: flags.allowDamaged,
    compare: flags.compare,
    lock: buildLock(flags),
    user: ifSupported('fileAttributes', '-chuser', flags.chuser ?? getProperty('files.attributes.user')),
    group: ifSupported('fileAttributes', '-chgroup', flags.chgroup ?? getProperty('files.attributes.group')),
    mode: ifSupported('fileAttributes', '-chmod', flags.chmod || undefined),
    storageClass: ifSupported(
      'storageClasses',
      '--storage-class',
      flags.storageClass ?? properties.getStorageClass(to),
    )?.toUpperCase(),
    familyStorageClasses: ifSupported(
      'storagePolicies',
      '-storage-policy',
      Object.keys(policies).length > 0 ? policies : undefined,
    ),
    workingDirectory: await resolveWorkingDirectory(properties, to),
    clone: flags.clone === undefined ? undefined : resolveTable(flags.clone, flags, 'to'),
    grouper: flags.customFileGrouper ?? getProperty('input.file.grouper.class'),
    locator: flags.fileLocationResolver ?? getProperty('input.file.location.resolver.class'),
    title: properties.get('mapreduce.job.name'),
    mappers,
    maxRate: buildRateLimit(flags, mappers),
  };
}

function buildRateLimit({ bandwidth, maxRate }: ExportFlags, mappers = 1): RateLimit | undefined {
  const rateLimit = buildRunOptions({ maxRate }).maxRate;
  if (bandwidth === undefined || bandwidth >= UNLIMITED_BANDWIDTH) return rateLimit;
  const totalRate = bandwidth * mappers * MiB;
  const clampRate = (rate = Infinity): number => Math.min(rate, totalRate);
  return typeof rateLimit === 'object'
    ? { ...rateLimit, periods: rateLimit.periods.map(({ minute, rate }) => ({ minute, rate: clampRate(rate) })) }
    : clampRate(rateLimit);
}

/** The site files describe one cluster, so their working directory applies only to exports into that cluster's root. */
async function resolveWorkingDirectory(
  properties: HadoopProperties,
  to: Exclude<RootOption, string>,
): Promise<RootOption | undefined> {
  const isExplicit = properties.get('hbase.snapshot.working.dir', 'to') !== undefined;
  const { root, snapshotWorking } = await properties.getClusterDirectories('to');
  if (!snapshotWorking) return undefined;
  const canonicalize = (url: string): Promise<string> => resolveRootUrl(parseRoot(url, to));
  const isApplicable =
    isExplicit || (root !== undefined && (await canonicalize(root)) === (await canonicalize(to.url)));
  const isDefault =
    isApplicable && (await canonicalize(snapshotWorking)) === (await canonicalize(`${to.url}/.hbase-snapshot/.tmp`));
  return isApplicable && !isDefault ? { ...to, url: snapshotWorking } : undefined;
}

function parseMode(text: string): number {
  if (!/^0?[0-7]{1,4}$/.test(text)) throw new InvalidArgumentError('Expected an octal mode, such as 640.');
  return Number.parseInt(text, 8);
}

function parseBandwidth(text: string): number {
  if (/^\d+(\.\d+)?$/.test(text) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('Expected a number of MiB/s above 0. For other units, use --max-rate.');
}

function parseStoragePolicies(text: string): Record<string, string> {
  const pairs = text.split('&').map((pair) => pair.split('=').map((part) => part.trim()));
  if (pairs.some((pair) => pair.length !== 2 || pair.includes('')))
    throw new InvalidArgumentError("Expected 'family=POLICY&other=POLICY'.");
  return Object.fromEntries(pairs);
}
