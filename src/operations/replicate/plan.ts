import { randomUUID } from 'node:crypto';
import pMap from 'p-map';
import { DiskSort } from '../../common/disk-sort.ts';
import { SnapferryError } from '../../common/errors.ts';
import {
  addFile,
  addTotals,
  createEmptyTotals,
  describeFileErrors,
  type FileErrors,
} from '../../common/transfer-stats.ts';
import { writeDocument } from '../../repository/metadata-files.ts';
import type { Store } from '../../store/store.ts';
import { formatTaskLine, splitIntoBatches } from '../../transfer/split-into-batches.ts';
import { checkSourceSnapshot, type ReplicationBase } from './base.ts';
import { type ChangedPaths, findChangedPaths, getUsableBaseline } from './changed-paths.ts';
import { type ReplicaContext, replicaPaths, writeState } from './context.ts';
import { type Decisions, ReplicaDiff } from './diff.ts';
import { restrictReplicaFile } from './file-modes.ts';
import { ReplicaInventory } from './inventory.ts';
import { writeEntries } from './ledger.ts';
import { getDepth } from './remove-or-move.ts';
import { pairRenames, toSortLine } from './renames.ts';
import type { PlanPhase, ReplicaPlan } from './types.ts';

const CHMOD_CONCURRENCY = 16;

const ENTRIES_PER_SEGMENT = 5000;
const MAX_SMALL_SEGMENTS = 16;

/** Computes the diff and writes it to the destination as batches. Fails before writing if foreign files conflict. */
export async function planReplica(
  context: ReplicaContext,
  replicationBase: ReplicationBase,
  rate: number | undefined,
): Promise<ReplicaPlan> {
  const baseline = getUsableBaseline(context, replicationBase);
  const changes = baseline && (await findChangedPaths(context, baseline));
  const plan =
    changes && (await writePlan(context, replicationBase, rate, { ...changes, listedAt: baseline.listedAt }));
  return plan ?? ((await writePlan(context, replicationBase, rate)) as ReplicaPlan);
}

/** With `changes` it compares only those paths, and returns undefined if the destination was modified at any of them. */
async function writePlan(
  context: ReplicaContext,
  { state, base, distrustReason }: ReplicationBase,
  rate: number | undefined,
  changes?: ChangedPaths & { listedAt: string },
): Promise<ReplicaPlan | undefined> {
  const { job, run, origin, live, destination } = context;
  const listedAt = changes?.listedAt ?? new Date().toISOString();
  const inventory = new ReplicaInventory(context);
  const [removeOrMove, emptyDirectories, copy] = [new PhaseBuilder(), new PhaseBuilder(), new PhaseBuilder()];
  const [unpaired, ledgerEntries] = [new DiskSort(), new DiskSort()];
  async function addDecisions(decisions: Decisions): Promise<void> {
    // On a file system, the cost of a move is independent of the file's size.
    const getMoveCost = (size: number): number => (destination.fileSystem ? 0 : size);
    await removeOrMove.add(decisions.removeOrMove, ({ fate, file }) =>
      fate === 'delete' ? 0 : getMoveCost(file.size),
    );
    await emptyDirectories.add(decisions.emptyDirectories, getDepth);
    await copy.add(decisions.copy, ({ from, moved }) =>
      moved?.isCurrent ? getMoveCost(moved.size) : (from?.size ?? 0),
    );
    await unpaired.add(decisions.unpaired.map(toSortLine));
    await ledgerEntries.add(decisions.ledgerEntries.map((entry) => JSON.stringify(entry)));
  }

  try {
    await (changes ? inventory.collectChanges(changes) : inventory.collect());
    await checkSourceSnapshot(context);
    const revision = Math.max(inventory.revision, state?.revision ?? 0) + 1;
    const trustedFrom = distrustReason || !state ? revision : state.trustedFrom;
    const shouldCompact = !changes && needsCompaction(inventory);
    const diff = new ReplicaDiff({
      job,
      revision,
      trustedFrom,
      shouldCompact,
      hasDirectories: !!destination.fileSystem,
    });
    let pathsCompared = 0;
    for await (const page of inventory.iteratePaths()) {
      pathsCompared += page.length;
      await addDecisions(diff.decide(page));
      await pMap(
        page,
        ({ source, destination: existing, entry }) =>
          source && existing && entry && restrictReplicaFile(context, source, existing),
        { concurrency: CHMOD_CONCURRENCY },
      );
    }
    if (changes && diff.modifiedFiles.count + diff.unrecordedCount + diff.conflicts.count > 0) return undefined;
    if (diff.conflicts.count > 0) throw createConflictError(destination, diff.conflicts);
    for await (const page of pairRenames(unpaired.sorted(), revision, `${replicaPaths.held}/${run.id}`))
      await addDecisions(page);

    const fallback = distrustReason ?? state?.fallback ?? getFallbackReason(diff, !state && inventory.entryCount > 0);
    const usage = changes?.usage ?? inventory.sourceUsage;
    const baseline = {
      snapshot: origin.snapshot,
      revision,
      usage,
      listedAt,
      delete: job.delete,
      overwrite: job.overwrite,
    };
    await writeState(destination, {
      ...state,
      source: live.url,
      run: run.id,
      revision,
      trustedFrom,
      base,
      fallback,
      baseline,
    });
    // Each attempt writes a plan of its own, since one that timed out may still be running.
    const directory = `${replicaPaths.plans}/${randomUUID()}`;
    const phases = await Promise.all([
      removeOrMove.write(destination, `${directory}/clear`, rate),
      emptyDirectories.write(destination, `${directory}/sweep`),
      copy.write(destination, `${directory}/place`, rate),
      writeLedgerEntries(destination, ledgerEntries),
    ]);
    if (shouldCompact) await destination.remove(inventory.segments.map(({ path }) => path));
    const { foreignFiles } = diff;
    const { files, bytes } = inventory.sourceUsage;
    const unchanged = addTotals(diff.unchanged, { files: usage.files - files, bytes: usage.bytes - bytes });
    const warnings = foreignFiles.count > 0 ? [formatForeignFilesWarning(foreignFiles)] : [];
    return {
      removeOrMove: phases[0],
      emptyDirectories: phases[1],
      copy: phases[2],
      unchanged,
      pathsCompared,
      base,
      fallback,
      warnings,
    };
  } finally {
    await Promise.all(
      [inventory, removeOrMove.lines, emptyDirectories.lines, copy.lines, unpaired, ledgerEntries].map((item) =>
        item.close(),
      ),
    );
  }
}

export function createConflictError({ url }: Store, conflicts: FileErrors): SnapferryError {
  return new SnapferryError(
    'refused',
    `${url} contains conflicting files that no replication wrote:\n${describeFileErrors(conflicts)}`,
    'Move them, specify another destination, or add --overwrite to replace them.',
  );
}

/** Collects the tasks of one phase, and writes them as batches. */
class PhaseBuilder {
  readonly lines = new DiskSort();
  private readonly size = createEmptyTotals();

  add<Task>(tasks: Task[], getSize: (task: Task) => number): Promise<void> {
    for (const task of tasks) addFile(this.size, getSize(task));
    return this.lines.add(tasks.map((task) => formatTaskLine(task, getSize(task))));
  }

  async write(store: Store, directory: string, rate?: number): Promise<PlanPhase> {
    const writeBatch = async ({ batch }: { batch: unknown[] }, index: number): Promise<void> => {
      await writeDocument(store, `${directory}/${index}.json`, { tasks: batch });
    };
    const written = await pMap(splitIntoBatches(this.lines.sorted(), this.size, rate), writeBatch, { concurrency: 8 });
    return { directory, batches: written.length, size: this.size };
  }
}

/** True if the ledger has too many small segments, or too many entries per destination path. */
function needsCompaction({ segments, entryCount, destinationPathCount }: ReplicaInventory): boolean {
  const minSegmentCount = entryCount / ENTRIES_PER_SEGMENT;
  return (
    segments.length > 2 * minSegmentCount + MAX_SMALL_SEGMENTS ||
    entryCount > 2 * destinationPathCount + ENTRIES_PER_SEGMENT
  );
}

async function writeLedgerEntries(store: Store, ledgerEntries: DiskSort): Promise<void> {
  let lines: string[] = [];
  const flush = async (): Promise<void> => {
    if (lines.length > 0) await writeEntries(store, JSON.parse(`[${lines}]`), 'plan');
    lines = [];
  };
  for await (const page of ledgerEntries.sorted()) {
    lines = lines.concat(page);
    if (lines.length >= ENTRIES_PER_SEGMENT) await flush();
  }
  await flush();
}

function getFallbackReason({ modifiedFiles, unrecordedCount }: ReplicaDiff, hasLostState: boolean): string | undefined {
  if (hasLostState) return "The destination's state file is missing or damaged.";
  if (modifiedFiles.count > 0)
    return `The destination has changed since the last run:\n${describeFileErrors(modifiedFiles)}`;
  return unrecordedCount > 0 ? `The destination has files that no run has recorded (${unrecordedCount}).` : undefined;
}

function formatForeignFilesWarning(foreignFiles: FileErrors): string {
  return `The destination has files that no replication wrote. They are kept unless you add --delete --overwrite:\n${describeFileErrors(foreignFiles)}`;
}
