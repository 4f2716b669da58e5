// In a table glob, * matches any text and ? matches one character.
import { checkTableName } from '../../hbase/rpc/address.ts';

export function hasWildcard(name: string): boolean {
  return /[*?]/.test(name);
}

/** Validates a glob. A name without wildcards is returned in canonical form. */
export function checkTableGlob(name: string): string {
  const canonicalName = checkTableName(name.replace(/[*?]/g, 'x'));
  return hasWildcard(name) ? name : canonicalName;
}

/** `name` must have passed `checkTableGlob`. */
export function globToRegex(name: string): string {
  return name.replaceAll('.', '\\.').replaceAll('*', '.*').replaceAll('?', '.');
}
