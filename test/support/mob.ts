import { hashFiles } from './backups.ts';
import { getCorpusCase } from './corpus.ts';

export const ORIGIN_MOB = 'archive/data/default/mob-clone-origin/d3e6e153d732b2499f274728f59e2c09';
const CLONE_MOB = 'archive/data/default/mob-clone/ab6a076d1a80dfd2518e1e289a323287';

/** The MOB files that `mob-clone` shares with its origin, and that its manifest lacks. */
export async function getUnlistedMobFiles() {
  return (await hashFiles(getCorpusCase('mob-clone').root, ORIGIN_MOB)).filter(
    ({ path }) => !path.includes('/.links-'),
  );
}

/** What ExportSnapshot copies of `mob-clone`, and each unlisted file under both tables. */
export async function getCompleteMobClone() {
  const unlisted = await getUnlistedMobFiles();
  const alternates = unlisted.map((file) => ({ ...file, path: file.path.replace(ORIGIN_MOB, CLONE_MOB) }));
  return [...getCorpusCase('mob-clone').expected.exportedFiles, ...unlisted, ...alternates].sort((a, b) =>
    a.path < b.path ? -1 : 1,
  );
}
