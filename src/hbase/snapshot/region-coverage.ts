import { hash } from 'node:crypto';
import type { Region } from './region.ts';

const KEY_PREFIX_BYTES = 128;

/**
 * Finds a gap between a table's regions, the only sign of a manifest truncated at a region boundary. A key can have 32
 * KiB, so long keys are stored as a prefix and a digest.
 */
export class RegionCoverage {
  private readonly endKeysByStartKey = new Map<string, string[]>();

  add({ role, startKey, endKey }: Region): void {
    if (role !== 'rows') return;
    const start = abbreviateKey(startKey);
    this.endKeysByStartKey.set(start, [...(this.endKeysByStartKey.get(start) ?? []), abbreviateKey(endKey)]);
  }

  /** The prefix of the first key that no region covers. Regions that overlap only past that prefix count as a gap. */
  findUncoveredKey(): Buffer | undefined {
    const unvisited = new Map(this.endKeysByStartKey);
    const descendingStartKeys = [...unvisited.keys()].sort().reverse();
    const reachedKeys = [''];
    let highestKey = '';
    for (let key = reachedKeys.pop(); key !== undefined; key = reachedKeys.pop()) {
      if (key > highestKey) highestKey = key;
      const startKeys = [key];
      while (getPrefix(descendingStartKeys.at(-1) ?? key) < getPrefix(key))
        startKeys.push(descendingStartKeys.pop() as string);
      for (const startKey of startKeys) {
        const endKeys = unvisited.get(startKey) ?? [];
        if (endKeys.includes('')) return undefined;
        unvisited.delete(startKey);
        reachedKeys.push(...endKeys);
      }
    }
    return Buffer.from(getPrefix(highestKey), 'latin1');
  }
}

function abbreviateKey(key: Buffer): string {
  const prefix = key.toString('latin1', 0, KEY_PREFIX_BYTES);
  return key.length > KEY_PREFIX_BYTES ? prefix + hash('sha1', key, 'base64') : prefix;
}

function getPrefix(abbreviatedKey: string): string {
  return abbreviatedKey.slice(0, KEY_PREFIX_BYTES);
}
