import didYouMean from 'didyoumean2';
import { SnapferryError } from '../../common/errors.ts';
import { type Admin, createTableNotFoundError } from '../../hbase/rpc/admin.ts';
import type { TableSelection } from './types.ts';
import { isScratchTable } from './types.ts';
import { globToRegex, hasWildcard } from './wildcards.ts';

/** Each table is a child workflow, whose result is included in the run's result. */
const MAX_TABLES = 1000;

export async function selectTables(
  admin: Pick<Admin, 'cluster' | 'listTables'>,
  selection: Omit<TableSelection, 'cluster'>,
): Promise<string[]> {
  return selectTableNames(await admin.listTables(), selection, admin.cluster.url);
}

/**
 * Returns sorted names. Every name and pattern must match a table, so that an empty run cannot succeed. `url` is that of
 * the cluster or the root that has `allTables`.
 */
export function selectTableNames(
  allTables: string[],
  { tables, pattern }: Omit<TableSelection, 'cluster'>,
  url: string,
): string[] {
  const candidates = allTables.filter((name) => !isScratchTable(name));
  const findMatches = (selector: string, source: string, hint?: string): string[] => {
    const anchored = new RegExp(`^(?:${source})$`, 'u');
    const matches = candidates.filter(
      (name) => anchored.test(name) || (!name.includes(':') && anchored.test(`default:${name}`)),
    );
    if (matches.length > 0) return matches;
    throw new SnapferryError('not-found', `No table of ${url} matches ${selector}.`, hint);
  };
  const selected = tables.flatMap((name) => {
    if (allTables.includes(name)) return name;
    if (hasWildcard(name))
      return findMatches(
        name,
        globToRegex(name),
        'In a table name, * matches any text. --pattern accepts a regular expression.',
      );
    const { kind, message, hint } = createTableNotFoundError({ url }, name);
    const suggestion = didYouMean(name, allTables);
    throw new SnapferryError(kind, message, suggestion ? `Did you mean ${suggestion}?` : hint);
  });
  const names = [...new Set([...selected, ...(pattern === undefined ? [] : findMatches(pattern, pattern))])].sort();
  if (names.length <= MAX_TABLES) return names;
  throw new SnapferryError(
    'refused',
    `${names.length} tables are selected, but the limit per run is ${MAX_TABLES}.`,
    'Split them across several runs.',
  );
}

export async function checkSnapshotNameUnused(admin: Admin, name: string): Promise<void> {
  if (!(await admin.findSnapshot(name))) return;
  throw new SnapferryError('exists', `${admin.cluster.url} already has a snapshot ${name}.`, 'Choose another name.');
}
