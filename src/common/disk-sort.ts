import { randomUUID } from 'node:crypto';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { translateError } from './file-errors.ts';

const LINES_PER_PAGE = 500;

interface Extent {
  position: number;
  length: number;
}

/** Sorts more lines than fit in memory. Small inputs never touch the disk. */
export class DiskSort {
  private readonly linesInMemory: number;
  private lines: string[] = [];
  /** Sorted runs, each as the extents of its pages in `file`. */
  private readonly runs: Extent[][] = [];
  private file?: FileHandle;
  private end = 0;
  private spilling = Promise.resolve();

  constructor(linesInMemory = 60_000) {
    this.linesInMemory = linesInMemory;
  }

  /** Lines must not contain a line feed. Calls may overlap. */
  async add(lines: string[]): Promise<void> {
    for (const line of lines) this.lines.push(line);
    if (this.lines.length >= this.linesInMemory) this.spilling = this.spilling.then(() => this.spill());
    await this.spilling;
  }

  /** Yields pages of lines in sorted order. Can be called repeatedly. */
  async *sorted(): AsyncGenerator<string[]> {
    if (this.runs.length === 0) {
      const lines = this.lines.sort();
      for (let start = 0; start < lines.length; start += LINES_PER_PAGE)
        yield lines.slice(start, start + LINES_PER_PAGE);
      return;
    }
    if (this.lines.length > 0) await this.spill();
    let heads = this.runs.map((extents) => ({ extents: [...extents], lines: [] as string[] }));
    for (;;) {
      for (const head of heads) if (head.lines.length === 0) head.lines = await this.readPage(head.extents.shift());
      heads = heads.filter((head) => head.lines.length > 0);
      if (heads.length === 0) return;
      // No run has an unread line below the smallest of the last lines read.
      const [bound = ''] = heads.map(({ lines }) => lines.at(-1)).sort();
      const page = heads.flatMap(({ lines }) => {
        const boundIndex = lines.findIndex((line) => line > bound);
        return lines.splice(0, boundIndex < 0 ? lines.length : boundIndex);
      });
      yield page.sort();
    }
  }

  async close(): Promise<void> {
    await this.file?.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  private async spill(): Promise<void> {
    const lines = this.lines.sort();
    this.lines = [];
    const extents: Extent[] = [];
    try {
      this.file ??= await openUnlinkedFile();
      for (let start = 0; start < lines.length; start += LINES_PER_PAGE) {
        const page = Buffer.from(lines.slice(start, start + LINES_PER_PAGE).join('\n'));
        await this.file.appendFile(page);
        extents.push({ position: this.end, length: page.length });
        this.end += page.length;
      }
    } catch (error) {
      throw translateError(error, 'sort the list of files in', tmpdir());
    }
    this.runs.push(extents);
  }

  private async readPage(extent: Extent | undefined): Promise<string[]> {
    if (!extent) return [];
    const page = Buffer.allocUnsafe(extent.length);
    await this.file?.read(page, 0, extent.length, extent.position);
    return page.toString().split('\n');
  }
}

/** The file is unlinked immediately, so that SIGKILL leaves nothing behind. */
async function openUnlinkedFile(): Promise<FileHandle> {
  const path = join(tmpdir(), `snapferry-${randomUUID()}`);
  const file = await open(path, 'ax+', 0o600);
  await unlink(path);
  return file;
}
