import { randomBytes, randomUUID } from 'node:crypto';
import { dirname } from 'node:path/posix';
import { hasCode, hasKind, ignoreErrorKinds, SnapferryError } from '../../common/errors.ts';
import { locateFile } from '../../hbase/snapshot/locate.ts';
import { readManifest } from '../../hbase/snapshot/manifest.ts';
import { listSnapshots, openSnapshot } from '../../hbase/snapshot/snapshot.ts';
import { openStore } from '../../store/open.ts';
import { readBytes } from '../../store/reading.ts';
import { getBackend, hasCapability } from '../../store/registry.ts';
import type { Root } from '../../store/root.ts';
import type { ServerCapabilities, Store } from '../../store/store.ts';
import { inspectDestination } from '../export/inspect-destination.ts';
import {
  createSkippedResult,
  createWarningResult,
  DiagnosticRunner,
  type DoctorStep,
  type StepResult,
} from './diagnostic-runner.ts';
import { checkDns, checkPorts } from './network.ts';

const CLEANUP_TIMEOUT_MS = 30_000;

/** Performs the operations that an export needs on a root. A source is only read, as is any root with `isDryRun`. */
export async function diagnoseRoot(
  root: Root,
  role: 'source' | 'destination',
  { signal, isDryRun }: { signal?: AbortSignal; isDryRun?: boolean },
): Promise<DoctorStep[]> {
  const runner = new DiagnosticRunner();
  const openRoot = (): Promise<Store> => openStore(root, { signal });
  const checkNetwork = async (check: typeof checkDns, step: 'name' | 'port'): Promise<StepResult> => {
    const network = await getBackend(root).getNetworkInfo?.(root);
    if (!network) return createSkippedResult('a local path');
    const { servers, usesProxy, hints } = network;
    if (servers.length === 0) return createSkippedResult('the AWS SDK selects the server; the login step covers this');
    if (usesProxy) return createSkippedResult('a proxy is configured; the login step covers this');
    return check(servers, hints[step]);
  };
  await runner.runStep('name', () => checkNetwork(checkDns, 'name'));
  await runner.runStep('port', () => checkNetwork(checkPorts, 'port'));
  await runner.runStep('login', async () =>
    hasCapability(root, 'local') ? createSkippedResult('a local path') : checkLogin(await openRoot()),
  );
  await runner.runStep('read', async () => checkRead(await openRoot(), role));
  if (role === 'destination' && !isDryRun) await diagnoseWrites(runner, root, signal);
  return runner.steps;
}

async function checkLogin(store: Store): Promise<StepResult> {
  await store.list('').catch((error) => {
    // A server reports these only after it has accepted the login.
    if (!hasCode(error, 'access-denied', 'no-such-bucket')) throw error;
  });
  return 'accepted';
}

/** Also reads a store file, which may be on other servers and have other permissions than the listings. */
async function checkRead(store: Store, role: 'source' | 'destination'): Promise<StepResult> {
  const newest = (await listSnapshots(store)).snapshots.at(-1);
  if (!newest) {
    if (role === 'destination') return 'contains no snapshot yet';
    if (!(await rootExists(store)))
      throw new SnapferryError('not-found', `${store.url} does not exist.`, 'Check the path.');
    return createWarningResult(
      'contains no snapshot, so no file was read',
      'A root is the directory above .hbase-snapshot.',
    );
  }
  for await (const entry of readManifest(await openSnapshot(store, newest.name))) {
    const path = 'files' in entry ? entry.files[0]?.path : undefined;
    if (!path) continue;
    const file = await locateFile(store, path);
    if (!file)
      return createWarningResult(`${path} of snapshot ${newest.name} is missing`, 'Check it with snapferry verify.');
    await readBytes(store, file.path, { offset: 0, length: 1 });
    return `read the manifest of snapshot ${newest.name} and one of its files`;
  }
  return `read the manifest of snapshot ${newest.name}`;
}

async function diagnoseWrites(runner: DiagnosticRunner, root: Root, signal?: AbortSignal): Promise<void> {
  const scratchDirectory = `.snapferry-doctor-${randomUUID()}`;
  const bytes = randomBytes(4096);
  let path = `${scratchDirectory}/probe`;
  let probeRoot: Root | undefined;
  let store: Store;
  let capabilities: ServerCapabilities | undefined;

  await runner.runStep('write', async () => {
    probeRoot = await findExistingAncestor(root, signal);
    store = await openStore(probeRoot, { signal, staging: scratchDirectory });
    await store.write(path, bytes);
    capabilities = await store.probeServer?.();
    return probeRoot === root ? 'wrote a file' : `wrote a file in ${store.url}, where the root will be created`;
  });
  await runner.runStep('rename', async () => {
    if (!store.fileSystem) return createSkippedResult('not used on an object store');
    await store.fileSystem.rename(path, `${scratchDirectory}/moved/probe`);
    path = `${scratchDirectory}/moved/probe`;
    return 'moved it to a new directory';
  });
  await runner.runStep('conditional write', async () => {
    if (await ignoreErrorKinds(store.write(path, Buffer.from('other')), 'exists'))
      throw new SnapferryError('refused', 'A conditional write replaced an existing file.', 'Use another server.');
    if (capabilities?.conditionalWrites !== false) return 'a second write to the same path was rejected';
    return createWarningResult(
      'the server ignores If-None-Match',
      'Do not export to one name from two state directories or namespaces concurrently.',
    );
  });
  await runner.runStep('checksum', async () => {
    if (!(await readBytes(store, path)).equals(bytes))
      throw new SnapferryError(
        'damaged',
        'The bytes read differ from the bytes written.',
        'Check any proxy between this host and the store.',
      );
    return `read the same bytes back${capabilities ? `, and the server rejects a wrong ${capabilities.checksum.toUpperCase()}` : ''}`;
  });
  await runner.runStep('owner', async () => {
    const destination = await openStore(root, { signal });
    const { live, attributes } = await inspectDestination({
      job: { destination: root, target: randomUUID() },
      destination,
      signal,
    });
    if (!live) return createSkippedResult('not the root of a cluster');
    return `the root of a cluster${attributes ? `; imports will be owned by ${attributes.user}` : ''}`;
  });
  await runner.runStepAlways('delete', async () => {
    if (!probeRoot) return createSkippedResult('nothing was written');
    const cleanupStore = await openStore(probeRoot, { signal: AbortSignal.timeout(CLEANUP_TIMEOUT_MS) });
    try {
      await cleanupStore.removeDirectory(scratchDirectory);
      return 'removed the probe files';
    } catch (error) {
      if (!hasKind(error, 'denied')) throw error;
      return createWarningResult(
        error.message,
        `Exports will leave working files. Remove ${scratchDirectory} from ${cleanupStore.url} if it exists.`,
      );
    }
  });
}

/** Probing a root that does not exist yet would leave its directories behind. */
async function findExistingAncestor(root: Root, signal?: AbortSignal): Promise<Root> {
  if (root.path === '/' || (await rootExists(await openStore(root, { signal })))) return root;
  return findExistingAncestor({ ...root, path: dirname(root.path) }, signal);
}

async function rootExists({ fileSystem }: Store): Promise<boolean> {
  return !fileSystem || (await ignoreErrorKinds(fileSystem.getOwner(''), 'not-found')) !== undefined;
}
