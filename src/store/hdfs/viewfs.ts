// Resolves a viewfs:// root through the client-side mount table.
import { join, resolve } from 'node:path/posix';
import { SnapferryError } from '../../common/errors.ts';
import { SiteSettings } from '../../hadoop/site-files.ts';
import type { Root } from '../root.ts';

const TARGET_PATTERN = /^(hdfs|s?webhdfs):(?:\/\/([^/]*))?(\/.*)?$/is;

/** Returns the root in the file system that is mounted at its path. */
export function resolveMount(root: Root): Root {
  const settings = new SiteSettings(root.hadoop);
  const url = `viewfs://${root.authority}${root.path}`;
  const prefix = `fs.viewfs.mounttable.${getTableName(root, settings)}.`;
  const links = settings
    .getKeys(`${prefix}link.`)
    .map((key) => ({ key, mountPoint: resolve('/', key.slice(`${prefix}link.`.length)) }))
    .sort((a, b) => b.mountPoint.length - a.mountPoint.length);

  const nested = links.find(({ mountPoint }) => mountPoint !== root.path && isWithin(mountPoint, root.path));
  if (nested) {
    throw new SnapferryError(
      'usage',
      `${url} contains the mount point ${nested.mountPoint}, so it is not on one file system.`,
      'Name a directory within one mount point.',
    );
  }
  const unsupportedKey = settings
    .getKeys(prefix)
    .find((key) => /^link(Regex|Nfly|Merge)\b/.test(key.slice(prefix.length)));
  const { key, mountPoint } = links.find((link) => isWithin(root.path, link.mountPoint)) ?? {
    // The path might match a link of an unsupported kind, which takes precedence over the fallback.
    key: unsupportedKey
      ? undefined
      : [`${prefix}linkMergeSlash`, `${prefix}linkFallback`].find((name) => settings.get(name)),
    mountPoint: '/',
  };
  if (!key) {
    throw new SnapferryError(
      'usage',
      `No ${prefix}link setting covers ${url}${unsupportedKey ? `, and ${unsupportedKey} is not supported` : ''}.`,
      "Set HADOOP_CONF_DIR for the worker, or write the mounted directory's hdfs:// URL.",
    );
  }
  const [, scheme, authority = '', path = '/'] = TARGET_PATTERN.exec(settings.get(key) ?? '') ?? [];
  if (!scheme)
    throw new SnapferryError('usage', `${key} does not name an HDFS directory.`, 'Write that URL as the root.');
  return {
    ...root,
    scheme: scheme.toLowerCase(),
    authority,
    path: resolve(join(path, root.path.slice(mountPoint.length))),
  };
}

function getTableName({ authority }: Root, settings: SiteSettings): string {
  const defaultAuthority = /^viewfs:\/\/([^/]+)/i.exec(settings.get('fs.defaultFS') ?? '')?.[1];
  return authority || (defaultAuthority ?? settings.get('fs.viewfs.mounttable.default.name.key') ?? 'default');
}

function isWithin(path: string, directory: string): boolean {
  return path === directory || path.startsWith(join(directory, '/'));
}
