import { getWalStatus } from '../operations/wal-archive/status.ts';
import type { WalStatus } from '../operations/wal-archive/types.ts';
import { openStore } from '../store/open.ts';
import { type RootOption, toRoot } from './roots.ts';

/** The recovery windows in a root, and the peers of its clusters. It runs in this process, and needs no Temporal. */
export async function walStatus(root: RootOption, { signal }: { signal?: AbortSignal } = {}): Promise<WalStatus> {
  return getWalStatus(await openStore(toRoot(root), { signal }), signal);
}
