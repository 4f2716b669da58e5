import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import didYouMean from 'didyoumean2';
import { type ClusterAddress, parseClusterAddress } from '../hbase/rpc/address.ts';
import { checkLocalPath, hasCapability, parseRoot } from '../store/registry.ts';
import type { Root, RootSettings } from '../store/root.ts';
import { parseEndpoint } from '../store/s3/s3-root.ts';
import { NAME_PATTERN } from './find.ts';
import { CLUSTER_KEYS, HDFS_KEYS, SECRET_KEYS } from './keys.ts';
import type { ClusterEntry, ConfigFile, RootEntry } from './schema.ts';
import { NO_SECRETS_MESSAGE, type YamlFile, type YamlPath } from './yaml-file.ts';

/** These types are valid as `RootOption` and `ClusterOption`. */
export type NamedRoot = { url: string } & RootSettings;
export type NamedCluster = { url: string; settings?: Record<string, string>; root?: NamedRoot };

const CLUSTER_FILE_KEYS = {
  conf: 'snapferry.conf.dir',
  keytab: 'snapferry.kerberos.keytab',
  ticketCache: 'snapferry.kerberos.ccache',
};

/** The roots and clusters of snapferry.yaml. An invalid one is recorded in `yaml` and resolves to undefined. */
export class NamedLocations {
  private readonly file: string;
  private readonly yaml: YamlFile;
  private readonly content: ConfigFile;
  readonly roots = new Map<string, NamedRoot>();
  readonly clusters = new Map<string, NamedCluster>();

  constructor(file: string, yaml: YamlFile, content: ConfigFile) {
    this.file = file;
    this.yaml = yaml;
    this.content = content;
    for (const [name, entry] of Object.entries(content.roots ?? {})) {
      const root = this.readRoot(['roots', name], entry);
      if (root) this.roots.set(name, root);
    }
    for (const [name, entry] of Object.entries(content.clusters ?? {})) {
      const cluster = this.readCluster(['clusters', name], entry);
      if (this.roots.has(name)) yaml.addError(['clusters', name], 'A root has the same name.');
      if (cluster) this.clusters.set(name, cluster);
    }
  }

  resolveCluster(path: YamlPath, text: string): ClusterAddress | undefined {
    const named = NAME_PATTERN.test(text)
      ? this.lookUpName(path, text, 'clusters', this.clusters)
      : this.readCluster(path, text);
    const root = named?.root && parseRoot(named.root.url, named.root);
    return named && { ...parseClusterAddress(named.url), settings: named.settings, root };
  }

  resolveRoot(path: YamlPath, text: string): Root | undefined {
    const root = this.findRoot(path, text);
    return root && parseRoot(root.url, root);
  }

  /** A bare word here is always a name. */
  private findRoot(path: YamlPath, text: string): NamedRoot | undefined {
    return NAME_PATTERN.test(text) ? this.lookUpName(path, text, 'roots', this.roots) : this.readRoot(path, text);
  }

  private lookUpName<T>(
    path: YamlPath,
    name: string,
    kind: 'roots' | 'clusters',
    validEntries: Map<string, T>,
  ): T | undefined {
    const names = Object.keys(this.content[kind] ?? {});
    if (names.includes(name)) return validEntries.get(name);
    const suggestion = didYouMean(name, names);
    const defaultHint = kind === 'roots' ? `For a directory, write ./${name}` : 'A URL starts with hbase://';
    this.yaml.addError(
      path,
      `There is no ${name} under ${kind}. ${suggestion ? `Did you mean ${suggestion}?` : defaultHint}`,
    );
    return undefined;
  }

  private readRoot(path: YamlPath, entry: RootEntry): NamedRoot | undefined {
    const { url: text, s3, hadoop } = typeof entry === 'string' ? { url: entry } : entry;
    const settings = hadoop && this.readSettings([...path, 'hadoop'], hadoop, HDFS_KEYS);
    const endpoint = s3?.endpoint;
    if (endpoint && !this.yaml.captureError([...path, 's3', 'endpoint'], () => parseEndpoint(endpoint)))
      return undefined;
    const root = this.yaml.captureError(typeof entry === 'string' ? path : [...path, 'url'], () =>
      parseRoot(this.resolvePath(text), { s3 }),
    );
    if (!root) return undefined;
    if (s3 && !hasCapability(root, 's3Settings'))
      this.yaml.addError([...path, 's3'], 'This setting requires an S3 root.');
    if (hadoop && !hasCapability(root, 'hdfsSettings'))
      this.yaml.addError([...path, 'hadoop'], 'This setting requires an HDFS root.');
    return { url: hasCapability(root, 'local') ? root.path : text, s3, hadoop: settings };
  }

  private readCluster(path: YamlPath, entry: ClusterEntry): NamedCluster | undefined {
    const {
      url,
      root: rootText,
      settings: rawSettings = {},
      ...files
    } = typeof entry === 'string' ? { url: entry } : entry;
    const settings = this.readSettings([...path, 'settings'], rawSettings, CLUSTER_KEYS, HDFS_KEYS);
    for (const [key, setting] of Object.entries(CLUSTER_FILE_KEYS)) {
      const text = files[key as keyof typeof files];
      const file = text && this.yaml.captureError([...path, key], () => this.resolvePath(text));
      if (file) settings[setting] = file;
    }
    const clusterSettings = Object.keys(settings).length > 0 ? settings : undefined;
    let root = rootText === undefined ? undefined : this.findRoot([...path, 'root'], rootText);
    if (clusterSettings && root && /^(\w*hdfs|s3a?):/i.test(root.url))
      root = { ...root, hadoop: { ...clusterSettings, ...root.hadoop } };
    return this.yaml.captureError(typeof entry === 'string' ? path : [...path, 'url'], () => {
      parseClusterAddress(url);
      return { url, settings: clusterSettings, root };
    });
  }

  private readSettings(
    path: YamlPath,
    settings: Record<string, unknown>,
    ...allowedKeys: RegExp[]
  ): Record<string, string> {
    for (const key of Object.keys(settings)) {
      if (SECRET_KEYS.test(key)) this.yaml.addError([...path, key], NO_SECRETS_MESSAGE);
      else if (!allowedKeys.some((keys) => keys.test(key)))
        this.yaml.addError([...path, key], 'This setting is not supported here.');
    }
    return Object.fromEntries(Object.entries(settings).map(([key, value]) => [key, String(value)]));
  }

  /** Resolves a relative path against the file's directory, so that the working directory has no effect. */
  private resolvePath(text: string): string {
    if (/\$[{A-Za-z_]/.test(text)) throw new Error('Variables are not expanded here. Write the value.');
    return /^[a-z][a-z0-9+.-]*:\//i.test(text)
      ? text
      : resolve(dirname(this.file), checkLocalPath(text).replace(/^~(?=\/|$)/, homedir()));
  }
}
