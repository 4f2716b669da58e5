import { setTimeout as sleep } from 'node:timers/promises';
import { hasKind } from '../common/errors.ts';
import type { Range, Store } from './store.ts';
import { reportWait, reportWhilePending } from './wait-reporter.ts';

const MAX_RETRIES = 6;
const FIRST_DELAY_MS = 50;
/** Counted from the first failure. With a request timeout of 60 s, a stalled call is retried once. */
const RETRY_TIMEOUT_MS = 30_000;
/** Shorter outages are not worth a message. */
const REPORT_AFTER_MS = 1000;

/** Errors whose retries are used up. Nested retry loops must not retry them again. */
const exhaustedErrors = new WeakSet<Error>();

/** The consecutive failures of one call. */
class Backoff {
  private failureCount = 0;
  private firstFailedAt = 0;

  /** Waits before the retry of a transient error, for 3 to 6 s over all retries. Rethrows any other error. */
  async waitOrThrow(error: unknown, signal?: AbortSignal): Promise<void> {
    if (!hasKind(error, 'unavailable')) throw error;
    if (++this.failureCount === 1) this.firstFailedAt = performance.now();
    const elapsedMs = performance.now() - this.firstFailedAt;
    if (this.failureCount > MAX_RETRIES || elapsedMs > RETRY_TIMEOUT_MS) exhaustedErrors.add(error);
    if (exhaustedErrors.has(error)) throw error;
    if (elapsedMs > REPORT_AFTER_MS) reportWait(`Retrying. ${error.message}`);
    await sleep(FIRST_DELAY_MS * 2 ** (this.failureCount - 1) * (1 + Math.random()), undefined, { signal });
  }

  reset(): void {
    this.failureCount = 0;
  }
}

/** Retries transient errors such as SlowDown. The caller handles longer outages, and reports them to the operator. */
export async function withRetries<T>(operation: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  const backoff = new Backoff();
  for (;;) {
    try {
      return await operation();
    } catch (error) {
      await backoff.waitOrThrow(error, signal);
    }
  }
}

/** Wraps a store to retry repeatable calls. After a lost response, a retry may fail with `exists` or `not-found`. */
export function createRetryingStore(store: Store, signal?: AbortSignal): Store {
  const addRetries =
    <Args extends unknown[], Result>(target: object, call: (...args: Args) => Promise<Result>) =>
    (...args: Args): Promise<Result> =>
      reportWhilePending(
        withRetries(() => call.apply(target, args), signal),
        store.url,
        call.name || 'a request',
      );

  /** Adds retries to the named methods. Optional methods that `target` lacks stay undefined. */
  function retryMethods<Target extends object, Name extends keyof Target>(target: Target, ...names: Name[]) {
    const methods = names.map((name) => [
      name,
      target[name] && addRetries(target, target[name] as () => Promise<unknown>),
    ]);
    return Object.fromEntries(methods) as Pick<Target, Name>;
  }

  /** The time that the consumer spends on a chunk is not a wait for the store. */
  function readWithWaitReports(path: string, range?: Range): AsyncIterableIterator<Uint8Array> {
    const chunks = read(path, range);
    return {
      next: () => reportWhilePending(chunks.next(), store.url, `the read of ${path}`),
      return: () => chunks.return(undefined),
      [Symbol.asyncIterator]() {
        return this;
      },
    };
  }

  async function* read(path: string, range?: Range): AsyncGenerator<Uint8Array> {
    let bytesRead = 0;
    const backoff = new Backoff();
    for (;;) {
      const remainingRange = {
        ...range,
        offset: (range?.offset ?? 0) + bytesRead,
        length: range?.length && range.length - bytesRead,
      };
      try {
        for await (const chunk of store.read(path, bytesRead === 0 ? range : remainingRange)) {
          bytesRead += chunk.length;
          backoff.reset();
          yield chunk;
        }
        return;
      } catch (error) {
        // A read without a range cannot resume: the file may have been replaced, and two versions must not be spliced.
        if (bytesRead > 0 && !range) throw error;
        await backoff.waitOrThrow(error, signal);
      }
    }
  }

  const { fileSystem, locks, permissions, snapshots } = store;
  return {
    url: store.url,
    verifiesReads: store.verifiesReads,
    ...retryMethods(store, 'stat', 'list', 'listDeep', 'remove', 'removeDirectory'),
    ...retryMethods(store, 'upload', 'abortUploads', 'listUploads'),
    read: readWithWaitReports,
    write: (path, body, options) =>
      body instanceof Uint8Array
        ? addRetries(store, store.write)(path, body, options)
        : store.write(path, body, options),
    createCopier: store.createCopier?.bind(store),
    getChecksum: store.getChecksum?.bind(store),
    probeServer: store.probeServer?.bind(store),
    locks: locks && retryMethods(locks, 'areEnabled', 'describe', 'extend'),
    fileSystem: fileSystem && {
      ...retryMethods(fileSystem, 'rename', 'makeDirectory', 'removeIfEmpty', 'touch'),
      ...retryMethods(fileSystem, 'getOwner', 'getDelegationToken', 'getBlockHosts'),
      append: fileSystem.append,
    },
    permissions: permissions && retryMethods(permissions, 'getMode', 'setMode'),
    snapshots:
      snapshots &&
      retryMethods(snapshots, 'getScope', 'list', 'create', 'remove', 'getSnapshotRoot', 'listChanges', 'getUsage'),
  };
}
