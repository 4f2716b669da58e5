import pMap from 'p-map';

/** Starts no operation after a failure, and rethrows it once the running ones have settled, so that none outlives the caller. */
export async function forEachSettled<Item>(
  items: Iterable<Item> | AsyncIterable<Item>,
  concurrency: number,
  operation: (item: Item) => Promise<void>,
  onFailure?: (error: unknown) => void,
): Promise<void> {
  const failures: unknown[] = [];
  const runItem = async (item: Item): Promise<void> => {
    if (failures.length > 0) return;
    await operation(item).catch((error) => {
      if (failures.push(error) === 1) onFailure?.(error);
    });
  };
  await pMap(items, runItem, { concurrency });
  if (failures.length > 0) throw failures[0];
}

/** Like `Promise.all`, but it waits for all to settle, and rejects with the first failure in the given order. */
export async function awaitInOrder<const Promises extends unknown[]>(
  promises: Promises,
): Promise<{ -readonly [Index in keyof Promises]: Awaited<Promises[Index]> }> {
  await Promise.allSettled(promises);
  for (const promise of promises) await promise;
  return Promise.all(promises);
}
