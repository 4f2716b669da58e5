// SequenceFiles have no checksums of their own, so an export lists those of its files in `_SUCCESS`.
import { basename } from 'node:path/posix';
import * as z from 'zod/mini';
import { crc32c } from '../../common/crc.ts';
import type { RunIdentity } from '../../common/run-identity.ts';
import type { FileHost } from '../../rows/formats/files.ts';
import { listAll, readIfPresent } from '../../store/reading.ts';
import type { Store } from '../../store/store.ts';
import { getWorkPath } from './output.ts';

/** Hadoop's job completion marker. */
export const SUCCESS = '_SUCCESS';

/** By file name. Each attempt writes different bytes, and any attempt may have committed last. */
export type ExportChecksums = Record<string, number[]>;

const manifestSchema = z.object({ snapferry: z.object({ crc32c: z.record(z.string(), z.array(z.int())) }) });

/** Records each file's checksum in the run's working directory, before the file becomes visible. */
export function withChecksums(host: FileHost, store: Store, run: RunIdentity): FileHost {
  const checksums = new Map<string, number>();
  return {
    append(path, buffer, length) {
      checksums.set(path, crc32c(new Uint8Array(buffer, 0, length), checksums.get(path)));
      return host.append(path, buffer, length);
    },
    async commit(path) {
      await store.write(getWorkPath(run, `checksums/${path}.${checksums.get(path)}`), Buffer.alloc(0), {
        replace: true,
      });
      await host.commit(path);
    },
  };
}

/** The content of `_SUCCESS`: empty if `withChecksums` has recorded nothing. */
export async function buildSuccessFile(store: Store, run: RunIdentity): Promise<Buffer> {
  const { files } = await listAll(store, getWorkPath(run, 'checksums'));
  const checksums: ExportChecksums = {};
  for (const { path } of files) {
    const [name = '', checksum] = basename(path).split('.');
    checksums[name] = [...(checksums[name] ?? []), Number(checksum)];
  }
  return Buffer.from(files.length === 0 ? '' : `${JSON.stringify({ snapferry: { crc32c: checksums } })}\n`);
}

/** Undefined for the output of other programs, whose `_SUCCESS` is empty or has another format. */
export async function readChecksums(store: Store): Promise<ExportChecksums | undefined> {
  const bytes = await readIfPresent(store, SUCCESS);
  try {
    return manifestSchema.parse(JSON.parse(String(bytes))).snapferry.crc32c;
  } catch {
    return undefined;
  }
}
