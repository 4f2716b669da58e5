// The guarantees of docs/architecture.md, in order, checked after each round. Each check also asserts that its case
// occurred.
import { hash } from 'node:crypto';
import { basename } from 'node:path/posix';
import { buffer } from 'node:stream/consumers';
import { expect } from 'vitest';
import { hashFiles } from '../../support/backups.ts';
import { RATE_LIMITS } from './round.ts';
import { expectNoSecrets } from './secrets.ts';

/** The token bucket holds 0.5 s, and a worker's rate share can be that stale, or more after a suspension. */
const RATE_TOLERANCE_SECONDS = 2;

const getFileNames = (files) => files.map(({ path }) => basename(path));

async function hashCells({ library }, root, snapshot) {
  return hash('sha256', await buffer(library.scanText({ root, snapshot }, 'hex', { versions: 'all' })));
}

async function expectBytes(backupRoot, files) {
  for (const { path, sha256 } of files) expect(hash('sha256', (await backupRoot.read(path)) ?? ''), path).toBe(sha256);
}

function expectWithinRateLimit(uploads, rateLimit) {
  const ended = uploads.filter((upload) => upload.ended);
  expect(ended.length).toBeGreaterThan(0);
  for (const { startedAt: from } of ended) {
    for (const { ended: to } of ended.filter((upload) => upload.startedAt >= from)) {
      const within = ended.filter((upload) => upload.startedAt >= from && upload.ended <= to);
      const bytes = within.reduce((sum, { call }) => sum + call.sent, 0);
      const seconds = (to - from) / 1000;
      expect(bytes, `bytes in ${seconds} s`).toBeLessThan(rateLimit * (1.05 * seconds + RATE_TOLERANCE_SECONDS));
    }
  }
}

export const CHECKS = {
  async '1. A snapshot is visible only when all its files exist'({ backupRoot }, { publications, backup }) {
    expect(publications.filter(({ missing }) => missing.length > 0)).toEqual([]);
    expect(publications.map(({ name }) => name)).toEqual(expect.arrayContaining(['large', backup]));
    for (const { path } of await backupRoot.list('.hbase-snapshot/')) {
      const [, directory] = /^(\.hbase-snapshot\/[^/]+)\/\.snapshotinfo$/.exec(path) ?? [];
      if (directory) expect(await backupRoot.listMissingFiles(directory), directory).toEqual([]);
    }
  },

  async '2. No run harms an existing snapshot'(environment, { crash, previous }, { stable }) {
    const { backupRoot } = environment;
    expect(await backupRoot.listReferencedFiles('.hbase-snapshot/stable')).toEqual(getFileNames(stable.files));
    await expectBytes(backupRoot, stable.files);
    expect(crash, 'in the middle of an -overwrite').toMatchObject({
      largeReferenced: getFileNames(previous.large.files),
      largeMissing: [],
    });
    expect(await hashCells(environment, backupRoot.directRoot, previous.backup)).toBe(previous.rows.sha256);
  },

  async '3. Every copied byte is checksummed'(environment, round, { corrupt }) {
    const { backupRoot, library, mirror, table } = environment;
    expect(
      (await backupRoot.list(corrupt.files[1].path)).map(({ path }) => path),
      'a corrupt file was accepted',
    ).toEqual([]);
    await expectBytes(backupRoot, round.large.files);
    await expectBytes(backupRoot, await hashFiles(mirror).then((files) => filterExistingFiles(backupRoot, files)));
    const { snapshots, damaged } = await library.listSnapshots(backupRoot.directRoot);
    expect(damaged).toEqual([]);
    for (const { name, creationTime } of snapshots.filter((snapshot) => snapshot.table === table)) {
      expect(await library.verifySnapshot(backupRoot.directRoot, name, { deep: true }), name).toMatchObject({
        ok: true,
      });
      let originRound = round;
      while (originRound.since > creationTime) originRound = originRound.previous;
      expect(await hashCells(environment, backupRoot.directRoot, name), name).toBe(originRound.rows.sha256);
    }
  },

  '4. After a crash, nothing finished is copied again'(_, { uploads, crash, outcomes }) {
    expect(uploads.filter(({ isRepeat }) => isRepeat).map(({ path, part }) => ({ path, part }))).toEqual([]);
    expect(
      uploads.some(({ startedAt, part }) => part === 2 && startedAt > crash.at),
      'resumed within a file',
    ).toBe(true);
    expect(outcomes.large, outcomes.large.message).toMatchObject({
      code: 0,
      rerunReasons: expect.arrayContaining(['killed']),
    });
  },

  '5. A rate limit is one total'({ table }, { uploads }) {
    const isLive = ({ path }) => path.includes(`/${table}/`);
    expectWithinRateLimit(
      uploads.filter(({ part }) => part > 0),
      RATE_LIMITS.large,
    );
    expectWithinRateLimit(uploads.filter(isLive), RATE_LIMITS.live);
  },

  '6. Clean-up deletes nothing that is needed'(_, { deletions }, { orphan }) {
    expect(deletions.filter(({ neededBy }) => neededBy.length > 0)).toEqual([]);
    expect(deletions.map(({ path }) => path)).toContain(orphan);
  },

  async '7. No live table or row is lost without an explicit flag'({ hbase, table }, { rows, outcomes }) {
    expect(await hbase.client(`scan ${table} all`)).toEqual([rows]);
    expect(outcomes['restore over the table'].message).toMatch(/already has a table/);
    expect(outcomes.sync.json, outcomes.sync.message).toMatchObject({
      equal: false,
      sync: { applied: true, deletes: 0 },
    });
  },

  async '8. Exit 0 means done and verified'(environment, { outcomes, previous, backup, large }) {
    const { hbase, library, mirror, table, backupRoot } = environment;
    const expectedCodes = { corrupt: 3, sync: 3, conflicting: 1, 'restore over the table': 1 };
    for (const [name, { code, message }] of Object.entries(outcomes))
      expect(code, `${name}: ${message}`).toBe(expectedCodes[name] ?? 0);

    for (const name of [backup, 'large'])
      expect(JSON.parse(await backupRoot.read(`.snapferry/records/${name}/record.json`)), name).toMatchObject({
        passed: true,
      });
    expect(await backupRoot.listReferencedFiles('.hbase-snapshot/large')).toEqual(getFileNames(large.files));
    expect(await library.verifySnapshot(mirror, 'latest', { deep: true })).toMatchObject({ ok: true });
    expect(await hashCells(environment, mirror, 'latest')).toBe(previous.rows.sha256);
    expect(outcomes.drill.json.drills).toMatchObject([{ snapshot: previous.backup, passed: true }]);
    const clone = outcomes.restore.json.clone.table;
    expect(await hbase.client(`scan ${clone} all`), 'what HBase reads of the restored table').toEqual([previous.rows]);
    // Backups and drills drop what they made on the cluster. A restore leaves its table and its snapshot.
    const { scratchTable = table } = outcomes.drill.json.drills[0];
    const isFromThisTest = (name) => name.includes(table) || name.includes(scratchTable);
    const remaining = (await hbase.client('tables', 'snapshots')).flat().filter(isFromThisTest);
    expect(remaining.filter((name) => !new RegExp(`^${table}(_\\d+_\\d+)?$`).test(name))).toEqual([previous.backup]);
  },

  'No secret in a log, history or report': expectNoSecrets,
};

/** The mirror is never pruned, and the backup root is. */
async function filterExistingFiles(backupRoot, files) {
  const kept = (await backupRoot.list('archive/')).map(({ path }) => path);
  return files.filter(({ path }) => kept.includes(path));
}
