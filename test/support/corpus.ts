import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const CORPUS = join(import.meta.dirname, '../corpus');
export const CORPUS_ROOT = join(CORPUS, '2.6.4/root');

/** Every snapshot that real HBase wrote, with HBase's own answers. */
export const corpusCases = ['2.6.4', '1.4.14'].flatMap((version) =>
  readdirSync(join(CORPUS, version, 'expected')).map((name) => {
    const directory = join(CORPUS, version, 'expected', name);
    const expected = JSON.parse(readFileSync(join(directory, 'expected.json'), 'utf8'));
    return { version, name, directory, root: join(CORPUS, version, 'root'), expected };
  }),
);

export function getCorpusCase(name, version = '2.6.4') {
  return corpusCases.find((candidate) => candidate.name === name && candidate.version === version);
}
