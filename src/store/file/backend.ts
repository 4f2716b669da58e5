import { existsSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { SnapferryError } from '../../common/errors.ts';
import type { Backend } from '../backend.ts';
import type { Root } from '../root.ts';

export const fileBackend: Backend = {
  schemes: { file: 'file' },
  capabilities: ['local', 'fileAttributes'],
  parseRoot({ text, authority, path }) {
    if (authority === '' || authority === 'localhost') return parseLocalRoot(path || '/');
    throw new SnapferryError(
      'usage',
      `${text} names a host, ${authority}.`,
      'A local path takes three slashes: file:///path.',
    );
  },
  openStore: async (root, options) => new (await import('./file-store.ts')).FileStore(root, options),
};

export function parseLocalRoot(path: string): Root {
  return { scheme: 'file', authority: '', path: resolveLinks(resolve(path.replace(/^~(?=\/|$)/, homedir()))) };
}

function resolveLinks(path: string): string {
  return existsSync(path) ? realpathSync(path) : join(resolveLinks(dirname(path)), basename(path));
}
