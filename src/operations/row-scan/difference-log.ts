import { hasKind } from '../../common/errors.ts';
import type { Store } from '../../store/store.ts';
import { type DifferencePart, writeParts } from './output.ts';
import { MAX_LISTED_DIFFERENCES, type RowDifference, truncateKey } from './types.ts';

const PART_BYTES = 4 * 2 ** 20;

/** Collects one partition's differences: the first few in memory, all in files. A retry writes the same files. */
export class DifferenceLog {
  private readonly store: Store | undefined;
  private readonly prefix: string;
  count = 0;
  readonly firstDifferences: RowDifference[] = [];
  /** Why the files are incomplete. */
  writeError?: string;
  private lines = '';
  private readonly parts: DifferencePart[] = [];

  constructor(store: Store | undefined, prefix: string) {
    this.store = store;
    this.prefix = prefix;
  }

  async add(differences: RowDifference[]): Promise<void> {
    this.count += differences.length;
    this.firstDifferences.push(
      ...differences.slice(0, MAX_LISTED_DIFFERENCES - this.firstDifferences.length).map(truncateKeys),
    );
    for (const difference of differences) this.lines += `${JSON.stringify(difference)}\n`;
    if (this.lines.length >= PART_BYTES) await this.flush();
  }

  async close(): Promise<void> {
    if (this.lines !== '') await this.flush();
    if (this.parts.length > 0) await this.write((store) => writeParts(store, this.prefix, this.parts));
  }

  private async flush(): Promise<void> {
    const bytes = Buffer.from(this.lines);
    const path = `${this.prefix}.${this.parts.length}`;
    this.lines = '';
    this.parts.push({ path, size: bytes.length });
    await this.write((store) => store.write(path, bytes, { replace: true }));
  }

  /** A read-only root loses the report file but does not fail the comparison. */
  private async write(operation: (store: Store) => Promise<unknown>): Promise<void> {
    try {
      if (this.store && !this.writeError) await operation(this.store);
    } catch (error) {
      if (!hasKind(error, 'denied')) throw error;
      this.writeError = error.message;
    }
  }
}

function truncateKeys(difference: RowDifference): RowDifference {
  return Object.fromEntries(
    Object.entries(difference).map(([name, text]) => [name, truncateKey(text)]),
  ) as RowDifference;
}
