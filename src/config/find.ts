import { existsSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { SnapferryError } from '../common/errors.ts';

const FILE_NAME = 'snapferry.yaml';

/** Valid names of roots, clusters, policies and drills. A name is valid in a snapshot name, and is never a URL. */
export const NAME_PATTERN = /^[A-Za-z0-9][\w-]{0,62}$/;

/** Looks in `SNAPFERRY_CONFIG`, then the working directory, then the user's configuration directory. */
export function findConfig(): string | undefined {
  const { SNAPFERRY_CONFIG: configuredPath, XDG_CONFIG_HOME: configHome } = process.env;
  if (configuredPath) return resolve(configuredPath);
  return [resolve(FILE_NAME), join(configHome || join(homedir(), '.config'), 'snapferry', FILE_NAME)].find(existsSync);
}

/** In a shared directory such as /tmp, another user could create a file that redirects backups. */
export function checkOwner(path: string): void {
  if (process.env.SNAPFERRY_CONFIG || [0, process.getuid?.()].includes(statSync(path).uid)) return;
  throw new SnapferryError(
    'refused',
    `${path} belongs to another user.`,
    'To use it, set SNAPFERRY_CONFIG to its path.',
  );
}
