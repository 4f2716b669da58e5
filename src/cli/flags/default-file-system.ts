import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import { SnapferryError } from '../../common/errors.ts';
import { SiteSettings } from '../../hadoop/site-files.ts';
import { getDefaultFileSystem, qualifyPath } from '../../store/hadoop-paths.ts';
import { checkLocalPath, hasCapability, parseRoot } from '../../store/registry.ts';
import { printNotice } from '../output/print.ts';

const LOOKUP_TIMEOUT_MS = 10_000;
const URL_OR_EXPLICITLY_LOCAL = /^(\s*[a-z][a-z0-9+.-]*:\/|(\.{1,2}|~)(\/|$)|\s*$)/i;

/** Command line arguments that exist on this host and not on `fs.defaultFS`. The value is true for `ROOT#NAME`. */
const localOnlyPaths = new Map<string, boolean>();

/** Fills `localOnlyPaths`. It runs before the action, because roots are resolved synchronously. */
export async function findLocalOnlyPaths(command: Command, overrides: Record<string, string>): Promise<void> {
  for (const value of [...command.args, ...Object.values(command.opts()).flat()]) {
    if (typeof value !== 'string' || URL_OR_EXPLICITLY_LOCAL.test(value)) continue;
    const path = value.replace(/#[^/]*$/, '');
    if (!existsSync(path)) continue;
    const fileSystem = getDefaultFileSystem(SiteSettings.forClient(overrides));
    if (hasCapability(fileSystem, 'local')) return;
    if (await isAbsent(qualifyPath(path, fileSystem) ?? path, overrides)) localOnlyPaths.set(path, path !== value);
  }
}

/** Returns false if the file system is unreachable. */
async function isAbsent(url: string, hadoop: Record<string, string>): Promise<boolean> {
  const { openBareStore } = await import('../../store/open.ts');
  try {
    const store = await openBareStore(parseRoot(url, { hadoop }), { signal: AbortSignal.timeout(LOOKUP_TIMEOUT_MS) });
    const [{ files, directories }, file] = await Promise.all([store.list(''), store.stat('')]);
    return !file && files.length + directories.length === 0;
  } catch {
    return false;
  }
}

/**
 * Resolves a path without a scheme against `fs.defaultFS`, as Hadoop's tools do. An input that exists only on this host
 * is local. Any other path that could be local is rejected: a relative one, or one whose top directory exists here.
 */
export function applyDefaultFileSystem(path: string, overrides: Record<string, string>, isInput: boolean): string {
  if (isInput ? localOnlyPaths.has(path) : localOnlyPaths.get(path)) return path;
  if (URL_OR_EXPLICITLY_LOCAL.test(path)) return path;
  const fileSystem = getDefaultFileSystem(SiteSettings.forClient(overrides));
  if (hasCapability(fileSystem, 'local')) return path;
  const url = qualifyPath(checkLocalPath(path), fileSystem) ?? path;
  const topDirectory = /^\/+[^/]*/.exec(path)?.[0];
  if (topDirectory === undefined || existsSync(topDirectory)) {
    throw new SnapferryError(
      'usage',
      `${path} is ambiguous: it could be local, or on fs.defaultFS (${fileSystem}).`,
      `Write file://${resolve(path)} or ${url}`,
    );
  }
  printNotice(`${path} is ${url}, by fs.defaultFS.`);
  return url;
}
