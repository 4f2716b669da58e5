// Resolves the root and cluster names of snapferry.yaml in command line arguments.
import { existsSync, realpathSync } from 'node:fs';
import didYouMean from 'didyoumean2';
import { SnapferryError } from '../../common/errors.ts';
import type { Config, NamedCluster, NamedRoot } from '../../config/config.ts';
import { findConfig, NAME_PATTERN } from '../../config/find.ts';

let getConfig: (() => Config) | undefined;

/**
 * Imports the parser only if a file exists. It is parsed on the first lookup, so its errors affect no other command.
 */
export async function prepareNames(): Promise<void> {
  if (!findConfig()) return;
  const { loadConfig } = await import('../../config/config.ts');
  let config: Config | undefined;
  getConfig = () => (config ??= loadConfig());
}

/** Returns undefined for a path or URL. Rejects a word that could be a name or a directory, instead of guessing. */
export function findNamedRoot(word: string): NamedRoot | undefined {
  if (!getConfig || !NAME_PATTERN.test(word)) return undefined;
  const { file, roots, clusters } = getConfig();
  const root = roots.get(word) ?? clusters.get(word)?.root;
  if (!root && clusters.has(word))
    throw new SnapferryError(
      'usage',
      `${word} is a cluster, and ${file} does not define its root.`,
      `Set clusters.${word}.root in that file.`,
    );
  if (!root) {
    if (roots.size === 0 || existsSync(word)) return undefined;
    throw new SnapferryError(
      'usage',
      `${word} is neither a root in ${file} nor a directory here.`,
      `${suggestName(word, roots)}For a new directory, write ./${word}`,
    );
  }
  if (existsSync(`${word}/.hbase-snapshot`) && realpathSync(word) !== root.url) {
    throw new SnapferryError(
      'usage',
      `${word} is both a name in ${file} and another root in this directory.`,
      `Write ./${word} or ${root.url}`,
    );
  }
  return root;
}

/** Returns undefined for a URL. */
export function findNamedCluster(word: string): NamedCluster | undefined {
  if (!getConfig || !NAME_PATTERN.test(word)) return undefined;
  const { file, clusters } = getConfig();
  if (clusters.has(word)) return clusters.get(word);
  throw new SnapferryError(
    'usage',
    `There is no cluster ${word} in ${file}.`,
    `${suggestName(word, clusters)}A URL starts with hbase://`,
  );
}

export function getConfiguredTimeZone(): string | undefined {
  return getConfig?.().timeZone;
}

export function isClusterName(word: string): boolean {
  return NAME_PATTERN.test(word) && (getConfig?.().clusters.has(word) ?? false);
}

export function isHdfsName(word: string): boolean {
  return NAME_PATTERN.test(word) && /^\w*hdfs:/i.test(getConfig?.().roots.get(word)?.url ?? '');
}

/** The parts of `prod/namespace:table`, if `prod` is a cluster. */
export function splitNamedTable(text: string): { cluster: string; table: string } | undefined {
  const [, cluster, table] = /^([^/]+)\/([^/#]+)$/.exec(text) ?? [];
  return cluster && table && isClusterName(cluster) ? { cluster, table } : undefined;
}

function suggestName(word: string, knownNames: Map<string, unknown>): string {
  const suggestion = didYouMean(word, [...knownNames.keys()]);
  return suggestion ? `Did you mean ${suggestion}? ` : '';
}
