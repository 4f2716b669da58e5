// Resolves paths against Hadoop's default file system.

import { userInfo } from 'node:os';
import { posix } from 'node:path';
import { SiteSettings } from '../hadoop/site-files.ts';
import type { Root } from './root.ts';

/** `hbase.rootdir` and `hbase.snapshot.working.dir` as URLs, where they are set. */
export function getHBaseDirectories(overrides?: Record<string, string>): { root?: string; snapshotWorking?: string } {
  const settings = new SiteSettings(overrides);
  const root = qualifyPath(settings.get('hbase.rootdir'), getDefaultFileSystem(settings));
  // The master makes the root's file system its default.
  const snapshotWorking = qualifyPath(settings.get('hbase.snapshot.working.dir'), root ?? 'file:///');
  return { root, snapshotWorking };
}

/** HBase's default for `hbase.rootdir`. Undefined if nothing configures HBase here. */
export function getDefaultHBaseRoot(overrides?: Record<string, string>): string | undefined {
  const settings = new SiteSettings(overrides);
  if (!settings.hasHBaseSite && !settings.overrides['hbase.tmp.dir']) return undefined;
  return qualifyPath(`${settings.get('hbase.tmp.dir')}/hbase`, getDefaultFileSystem(settings));
}

/** `fs.defaultFS` as a URL. Hadoop still accepts the old forms `local` and `host:port`. */
export function getDefaultFileSystem(settings: Pick<SiteSettings, 'get'>): string {
  const name = settings.get('fs.defaultFS') ?? 'local';
  if (name === 'local') return 'file:///';
  return name.includes('/') ? name : `hdfs://${name}`;
}

/** Resolves a path as Hadoop does: on the file system `base`, from its working directory. */
export function qualifyPath(location: string | undefined, base: string): string | undefined {
  if (location === undefined) return undefined;
  const split = (url: string) => /^(?:([a-z][a-z0-9+.-]*):(?:\/\/([^/]*))?)?(.*)$/is.exec(url) ?? [];
  const [, baseScheme = 'file', baseAuthority = ''] = split(base);
  const [, scheme = baseScheme, authority, path = ''] = split(location);
  const getHome = (): string => `/user/${process.env.HADOOP_USER_NAME || userInfo().username}`;
  const workingDirectory = authority || path.startsWith('/') ? '/' : scheme === 'file' ? process.cwd() : getHome();
  const host = authority || (scheme === baseScheme ? baseAuthority : '');
  return `${scheme}://${host}${posix.resolve(workingDirectory, path)}`;
}

/** The name service of `hdfs://NAME`. Undefined for any other origin, such as one with a port. */
export function parseNameService(origin: string): string | undefined {
  return /^hdfs:\/\/([^:]+)$/.exec(origin)?.[1];
}

export function isGatewayRoot({ scheme, path }: Root): boolean {
  return scheme.endsWith('webhdfs') && path.includes('/webhdfs/v1');
}
