// Helpers for tests that run the command line against the shared HDFS.

import { randomUUID } from 'node:crypto';
import { userInfo } from 'node:os';
import { expect } from 'vitest';
import { openStore } from '../../src/store/open.ts';
import { parseRoot } from '../../src/store/registry.ts';
import { getServer } from './servers.ts';
import { callNameNode } from './webhdfs.ts';

/** A call to the shared NameNode as its superuser. */
export function callSharedNameNode(path, query, method?) {
  return callNameNode(getServer('hdfs').webUrl, path, `${query}&user.name=${userInfo().username}`, method);
}

/** A new directory, and its `hdfs://` URL. */
export async function createHdfsDirectory(owner, group, permission = '755') {
  const path = `/${randomUUID()}`;
  await callSharedNameNode(path, `op=MKDIRS&permission=${permission}`, 'PUT');
  await callSharedNameNode(path, `op=SETOWNER&owner=${owner}&group=${group}`, 'PUT');
  return { path, url: getServer('hdfs').url + path };
}

/** Writes a small file owned by hbase, and returns its path in the file system. */
export async function writeAsHBase(root, path) {
  const store = await openStore(parseRoot(root.url), { attributes: { user: 'hbase' }, staging: '.planting' });
  await store.write(path, Buffer.from('x'));
  await store.removeDirectory('.planting');
  return `${root.path}/${path}`;
}

/** A root that has `hbase.version` and is owned by hbase, with no cluster running. */
export async function createLiveRoot(permission?) {
  const root = await createHdfsDirectory('hbase', 'hadoop', permission);
  await writeAsHBase(root, 'hbase.version');
  return root;
}

/** The NameNode's status of each file and directory below `path`. */
export async function listHdfsTree(path) {
  const entries = (await callSharedNameNode(path, 'op=LISTSTATUS')).FileStatuses?.FileStatus ?? [];
  const below = entries.map(async (entry) => {
    const status = { ...entry, path: `${path}/${entry.pathSuffix}` };
    return [status, ...(entry.type === 'DIRECTORY' ? await listHdfsTree(status.path) : [])];
  });
  return (await Promise.all(below)).flat();
}

export async function listHdfsFiles(path) {
  return (await listHdfsTree(path)).filter(({ type }) => type === 'FILE');
}

/** What a command with `--json` printed, once it has succeeded. */
export async function expectSuccess(command) {
  const { code, stderr, json } = await command;
  expect(code, stderr).toBe(0);
  return json;
}
