import { hash } from 'node:crypto';
import { createEmptyDecisions, type Decisions, type RenameSource, type RenameTarget } from './diff.ts';

export function toSortLine(item: RenameSource | RenameTarget): string {
  return `${item.identity}\t${JSON.stringify(item)}`;
}

/**
 * Pairs rename sources with rename targets, from lines sorted by identity. A file whose new path is still occupied
 * moves through `heldDirectory`, which handles swaps, cycles and nested renames in any order.
 */
export async function* pairRenames(
  pages: AsyncIterable<string[]>,
  revision: number,
  heldDirectory: string,
): AsyncGenerator<Decisions> {
  let group: (RenameSource | RenameTarget)[] = [];
  let decisions = createEmptyDecisions();

  function pairGroup(): void {
    const renameSources = group.filter((item) => 'file' in item);
    for (const { task, isVacant } of group.filter((item) => 'task' in item)) {
      const renameSource = renameSources.pop();
      if (!renameSource) {
        decisions.copy.push(task);
        continue;
      }
      const [{ file, origin }, { from }] = [renameSource, task];
      const via = isVacant ? task.path : `${heldDirectory}/${hash('sha1', task.path)}`;
      const isCurrent = origin === from.version && file.size === from.size;
      // Without a file id, equal size and time do not prove equal content.
      const ifEqualTo = from.id === undefined ? from : undefined;
      decisions.removeOrMove.push({ revision, file, fate: 'move', to: via, ifEqualTo, otherwise: renameSource.fate });
      const grownFrom = file.size < from.size ? file.size : undefined;
      decisions.copy.push({ ...task, moved: { via, size: file.size, isCurrent }, grownFrom });
    }
    for (const { file, fate } of renameSources) if (fate) decisions.removeOrMove.push({ revision, file, fate });
    group = [];
  }

  for await (const lines of pages) {
    for (const line of lines) {
      const item: RenameSource | RenameTarget = JSON.parse(line.slice(line.indexOf('\t') + 1));
      if (item.identity !== group[0]?.identity) pairGroup();
      group.push(item);
    }
    yield decisions;
    decisions = createEmptyDecisions();
  }
  pairGroup();
  yield decisions;
}
