import { hash } from 'node:crypto';

const KILLED = new Error('killed');
const MUTATING_CALLS = ['write', 'remove', 'removeDirectory', 'abortUploads', 'rename'];

/** Lets actors make their store calls one at a time, in a seeded order, and kills some of them before a change. */
export class InterleavingScheduler {
  private readonly seed;
  private draws = 0;
  private readonly actors = new Set();
  private wake = () => {};

  constructor(seed) {
    this.seed = seed;
  }

  random() {
    return hash('md5', `${this.seed} ${this.draws++}`, 'buffer').readUInt32BE() / 2 ** 32;
  }

  pick(choices) {
    return choices[Math.floor(this.random() * choices.length)];
  }

  /** Resolves to `{ result }` or `{ killed }`. `work` must pass its stores through `actor.wrap`. */
  async start(operation, onKill = () => {}) {
    const actor = { waiting: [], changesLeft: this.random() < 0.4 ? Math.floor(this.random() * 24) : Infinity, onKill };
    actor.wrap = (store) => this.wrap(actor, store);
    this.actors.add(actor);
    try {
      const result = await operation(actor);
      return actor.isDead ? { killed: true } : { result };
    } catch (error) {
      if (!actor.isDead) throw error;
      return { killed: true };
    } finally {
      actor.isDead = true;
      for (const { cancel } of actor.waiting.splice(0)) cancel();
      this.actors.delete(actor);
      this.wake();
    }
  }

  /** Runs calls in bursts of widely varying length until all `outcomes` have settled. */
  async run(outcomes) {
    let isOver = false;
    const all = Promise.all(outcomes);
    const end = () => {
      isOver = true;
      this.wake();
    };
    all.then(end, end);
    while (!isOver) {
      const actor = this.pick([...this.actors]);
      if (!actor) await new Promise(setImmediate);
      for (let burst = 2 ** (this.random() * 6); burst >= 1 && !isOver && this.actors.has(actor);) {
        const turn = actor.waiting.shift();
        if (turn) burst--;
        await (turn?.take() ??
          new Promise((resolve) => {
            this.wake = resolve;
          }));
      }
    }
    return all;
  }

  private wrap(actor, store) {
    const enqueueCall = (name, call) =>
      new Promise((resolve, reject) => {
        const cancel = () => reject(KILLED);
        if (actor.isDead) return cancel();
        const take = async () => {
          if (!actor.isDead && MUTATING_CALLS.includes(name) && actor.changesLeft-- === 0) {
            actor.isDead = true;
            actor.onKill();
          }
          await (actor.isDead ? cancel() : call().then(resolve, reject));
        };
        actor.waiting.push({ take, cancel });
        this.wake();
      });
    const gateCalls = (owner, names) => ({
      ...owner,
      ...Object.fromEntries(names.map((name) => [name, (...args) => enqueueCall(name, () => owner[name](...args))])),
    });
    const collectChunks = async (chunks) => {
      const all = [];
      for await (const chunk of chunks) all.push(chunk);
      return all;
    };
    return {
      ...gateCalls(store, ['stat', 'list', 'remove', 'removeDirectory', 'abortUploads']),
      fileSystem: gateCalls(store.fileSystem, ['rename']),
      async *read(path, range) {
        yield* await enqueueCall('read', () => collectChunks(store.read(path, range)));
      },
      // A body may be read from the same store, which is scheduled as a separate call.
      async write(path, body, options) {
        const bytes = body.chunks ? Buffer.concat(await collectChunks(body.chunks)) : body;
        return enqueueCall('write', () => store.write(path, bytes, options));
      },
    };
  }
}
