import type { Command } from 'commander';
import didYouMean from 'didyoumean2';
import type { RootOption, S3Settings } from '../../client/index.ts';
import { SnapferryError } from '../../common/errors.ts';
import { CLUSTER_KEYS, HDFS_KEYS, S3_KEYS, SECRET_KEYS } from '../../config/keys.ts';
import { SiteSettings } from '../../hadoop/site-files.ts';
import { getDefaultHBaseRoot, getHBaseDirectories } from '../../store/hadoop-paths.ts';
import { hasCapability, parseRoot } from '../../store/registry.ts';
import { createRootS3aGetter } from '../../store/s3/s3-root.ts';
import {
  createS3aGetter,
  type GetS3aProperty,
  getS3aConnection,
  getS3aEncryption,
} from '../../store/s3/s3a-properties.ts';
import { printNotice } from '../output/print.ts';
import { applyDefaultFileSystem, findLocalOnlyPaths } from './default-file-system.ts';
import { getIgnoreReason, IGNORED_KEYS, matchesAnyKey, SUPPORTED_KEYS } from './hadoop-property-keys.ts';
import { findNamedRoot } from './names.ts';

export type Side = 'from' | 'to';

const SIDE_PREFIX = /^(exportsnapshot\.)?(from|to)\./;
const BUCKET_PREFIX = /^fs\.s3a\.bucket\.[^.]+\./;

/** The `-D key=value` properties of a command line. The constructor rejects unknown keys instead of ignoring them. */
export class HadoopProperties {
  private readonly values = new Map<string, string>();

  constructor(pairs: string[] = []) {
    for (const pair of pairs) {
      const separatorIndex = pair.indexOf('=');
      if (separatorIndex < 1) throw new SnapferryError('usage', 'A -D setting has no value.', 'Write -Dkey=value.');
      const key = pair.slice(0, separatorIndex).trim();
      validateKey(key);
      this.values.set(key.replace(SIDE_PREFIX, '$2.'), pair.slice(separatorIndex + 1).trim());
    }
  }

  /** A value with the `from.` or `to.` prefix overrides the unprefixed one. */
  get(key: string, side?: Side): string | undefined {
    return this.values.get(`${side}.${key}`) ?? this.values.get(key);
  }

  /** The properties that start with `prefix`, with the prefix removed from their keys. */
  getByPrefix(prefix: string): Record<string, string> {
    return Object.fromEntries(
      [...this.values]
        .filter(([key]) => key.startsWith(prefix))
        .map(([key, value]) => [key.slice(prefix.length), value]),
    );
  }

  /** `fs.s3a.create.storage.class` for a destination, from -D or from the site files. */
  getStorageClass(destination: Exclude<RootOption, string>): string | undefined {
    const root = parseRoot(destination.url, destination);
    const key = 'create.storage.class';
    const fromProperties = this.createS3aGetter('to', destination.url)(key);
    return fromProperties ?? (hasCapability(root, 's3Settings') ? createRootS3aGetter(root)(key) : undefined);
  }

  /** Resolves a path, URL or configured name. Precedence of settings: `flags`, then -D, then snapferry.yaml. */
  resolveRoot(side: Side, text: string, flags: S3Settings): Exclude<RootOption, string> {
    const { url, ...named } = findNamedRoot(text) ?? {
      url: applyDefaultFileSystem(text, this.getSettings(side), side === 'from'),
    };
    const getProperty = this.createS3aGetter(side, url);
    const getSiteProperty = createS3aGetter(getBucket(url), (name) =>
      SiteSettings.forClient(this.getSettings(side)).get(name),
    );
    // -D may set a KMS key or an endpoint, and leave its algorithm or its protocol to the site files.
    const withSiteFallback: GetS3aProperty = (...keys) => getProperty(...keys) ?? getSiteProperty(...keys);
    const hasKey = getProperty('encryption.key', 'server-side-encryption.key') !== undefined;
    const fromProperties = {
      ...getS3aConnection(getProperty),
      endpoint: getProperty('endpoint') && getS3aConnection(withSiteFallback).endpoint,
      ...getS3aEncryption(hasKey ? withSiteFallback : getProperty),
    };
    const s3: S3Settings = {
      endpoint: flags.endpoint ?? fromProperties.endpoint,
      profile: flags.profile,
      region: flags.region ?? fromProperties.region,
      pathStyle: fromProperties.pathStyle,
      encryption: flags.encryption ?? fromProperties.encryption,
      kmsKeyId: flags.kmsKeyId ?? fromProperties.kmsKeyId,
    };
    const hadoop = Object.entries({ ...named.hadoop, ...this.getSettings(side) }).filter(
      ([key]) => HDFS_KEYS.test(key) || (S3_KEYS.test(key) && hasCapability(url, 's3Settings')),
    );
    for (const [key, value] of Object.entries(named.s3 ?? {}))
      Object.assign(s3, { [key]: s3[key as keyof S3Settings] ?? value });
    return { url, s3, hadoop: hadoop.length > 0 ? Object.fromEntries(hadoop) : undefined };
  }

  /** The settings for a cluster and for its root. */
  getClusterSettings(side: Side): Record<string, string> | undefined {
    const settings = Object.entries(this.getSettings(side)).filter(
      ([key]) => CLUSTER_KEYS.test(key) || HDFS_KEYS.test(key),
    );
    return settings.length > 0 ? Object.fromEntries(settings) : undefined;
  }

  /** `hbase.rootdir` and `hbase.snapshot.working.dir`, from -D or from the site files. */
  async getClusterDirectories(side: Side): Promise<{ root?: string; snapshotWorking?: string }> {
    return getHBaseDirectories(this.getSettings(side));
  }

  async getClusterRoot(flag: string): Promise<string> {
    const root = (await this.getClusterDirectories('from')).root ?? getDefaultHBaseRoot(this.getSettings('from'));
    if (root) return root;
    throw new SnapferryError(
      'usage',
      `${flag} is missing, and no hbase.rootdir is set.`,
      `Specify ${flag}, or set HBASE_CONF_DIR.`,
    );
  }

  private createS3aGetter(side: Side, url: string): GetS3aProperty {
    return createS3aGetter(getBucket(url), (name) => this.get(name, side));
  }

  private getSettings(side: Side): Record<string, string> {
    return { ...this.getByPrefix(''), ...this.getByPrefix(`${side}.`) };
  }
}

/** The `preAction` hook that lets `HadoopProperties.resolveRoot` recognise local inputs. */
export function preparePaths(_program: Command, command: Command): Promise<void> {
  const pairs: string[] = command.opts().D ?? [];
  const entries = pairs.map((pair) => pair.replace(/^(exportsnapshot\.)?from\./, '').split(/=(.*)/s, 2));
  return findLocalOnlyPaths(command, Object.fromEntries(entries));
}

function getBucket(url: string): string {
  return (hasCapability(url, 's3Settings') && url.split('/')[2]) || '';
}

function validateKey(rawKey: string): void {
  const key = rawKey.replace(SIDE_PREFIX, '').replace(BUCKET_PREFIX, 'fs.s3a.');
  if (SECRET_KEYS.test(key)) {
    throw new SnapferryError(
      'usage',
      `-D${rawKey} would put a credential on the command line and into the run's history.`,
      'Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give each side a profile with --from-profile and --to-profile.',
    );
  }
  if (matchesAnyKey(key, SUPPORTED_KEYS) || CLUSTER_KEYS.test(key) || S3_KEYS.test(key)) return;
  const reason = getIgnoreReason(key);
  if (reason) printNotice(`Ignoring -D${rawKey}: ${reason}.`);
  if (reason || HDFS_KEYS.test(key)) return;

  const suggestion = didYouMean(key, [...SUPPORTED_KEYS, ...IGNORED_KEYS.flatMap(([keys]) => keys)], {
    threshold: 0.75,
  });
  throw new SnapferryError(
    'usage',
    `-D${rawKey} is not a supported setting.`,
    suggestion ? `Did you mean ${suggestion}?` : 'Omit it. docs/export.md lists the supported keys.',
  );
}
