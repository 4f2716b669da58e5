export class SimulatedCrash extends Error {}

const pending = new Set();

/** After `writesLeft` more writes, every write to any store throws. */
export const writeFaultInjector = {
  writesLeft: Infinity,
  /** Waits for the writes in flight. */
  async reset() {
    while (pending.size > 0) await Promise.allSettled(pending);
    writeFaultInjector.writesLeft = Infinity;
  },
};

function interceptWrites(target, methodNames, overrides = {}) {
  if (!target) return target;
  const wrapMethod =
    (name) =>
    async (...args) => {
      if (writeFaultInjector.writesLeft-- <= 0) throw new SimulatedCrash();
      const write = target[name](...args);
      pending.add(write);
      const result = await write.finally(() => pending.delete(write));
      if (writeFaultInjector.writesLeft < 0) throw new SimulatedCrash();
      return result;
    };
  return { ...target, ...Object.fromEntries(methodNames.map((name) => [name, wrapMethod(name)])), ...overrides };
}

/** Wraps the exports of src/store/open.ts, for `vi.mock`. */
export function withWriteFaults(original) {
  async function openStore(...args) {
    const store = await original.openStore(...args);
    return interceptWrites(store, ['write', 'upload', 'remove', 'removeDirectory'], {
      fileSystem: interceptWrites(store.fileSystem, ['rename', 'append', 'makeDirectory', 'removeIfEmpty']),
      snapshots: interceptWrites(store.snapshots, ['create', 'remove']),
      createCopier: (root) => interceptWrites(store.createCopier?.(root), ['copy']),
    });
  }
  return { ...original, openStore };
}
