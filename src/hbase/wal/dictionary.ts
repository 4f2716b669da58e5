import type { BufferReader } from '../hfile/buffer-reader.ts';

const NEW_ENTRY = 0xff;
const NO_BYTES = Buffer.alloc(0);

interface Change {
  index: number;
  /** The node's more recent neighbour before the change, or -1 if the change added the node. */
  newer: number;
  value: Buffer;
}

/** The LRU dictionary of a compressed WAL. `rollBack` undoes the changes of an entry that turns out to be incomplete. */
export class Dictionary {
  readonly #capacity: number;
  readonly #values: Buffer[] = [];
  /** A circular list by recency. Its sentinel has the index `capacity`. */
  readonly #newer: Int32Array;
  readonly #older: Int32Array;
  readonly #changes: Change[] = [];

  constructor(capacity: number) {
    this.#capacity = capacity;
    this.#newer = new Int32Array(capacity + 1).fill(capacity);
    this.#older = this.#newer.slice();
  }

  /** Reads a literal, which it adds, or the index of an earlier one. */
  readField(input: BufferReader): Buffer {
    const first = input.readByte();
    if (first === NEW_ENTRY) {
      const literal = input.readBytes(input.readVarint());
      if (literal.length === 0) return NO_BYTES;
      const isFull = this.#values.length === this.#capacity;
      // A copy, since the literal is a view of a large chunk.
      return this.#use(isFull ? (this.#newer[this.#capacity] as number) : this.#values.length, Buffer.from(literal));
    }
    const index = (first << 8) | input.readByte();
    const value = this.#values[index];
    if (!value) throw new SyntaxError(`dictionary index ${index} is undefined`);
    return this.#use(index, value);
  }

  commit(): void {
    this.#changes.length = 0;
  }

  rollBack(): void {
    for (let change = this.#changes.pop(); change; change = this.#changes.pop()) {
      this.#unlink(change.index);
      if (change.newer < 0) this.#values.pop();
      else {
        this.#link(change.index, change.newer);
        this.#values[change.index] = change.value;
      }
    }
  }

  #use(index: number, value: Buffer): Buffer {
    const previous = this.#values[index];
    this.#changes.push({ index, newer: previous ? (this.#newer[index] as number) : -1, value: previous ?? NO_BYTES });
    if (previous) this.#unlink(index);
    this.#link(index, this.#capacity);
    this.#values[index] = value;
    return value;
  }

  #unlink(index: number): void {
    const [newer, older] = [this.#newer[index] as number, this.#older[index] as number];
    this.#older[newer] = older;
    this.#newer[older] = newer;
  }

  #link(index: number, newer: number): void {
    const older = this.#older[newer] as number;
    this.#older[newer] = index;
    this.#newer[older] = index;
    this.#newer[index] = newer;
    this.#older[index] = older;
  }
}
