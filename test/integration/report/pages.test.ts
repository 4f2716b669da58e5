// With SCREENSHOTS=<directory>, this saves a screenshot of each page there.

import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { hostname, userInfo } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { renderDrillPage } from '../../../src/operations/drill/report-page.ts';
import { launchBrowser } from '../../support/browser.ts';
import { runCli } from '../../support/cli.ts';
import { CORPUS_ROOT } from '../../support/corpus.ts';
import { useFleet } from '../../support/fleet.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { requireServers } from '../../support/servers.ts';
import { corruptFile, writeLocalFile, writeSnapshot } from '../../support/synthetic.ts';

await requireServers('temporal');

const HOSTILE = `<img src=x onerror="document.title='run'">&amp;'`;
const DAY = 86_400_000;
const fleet = useFleet();
const [source, template] = [createTempDirectory(), createTempDirectory()];
const files = {};
let browser: Awaited<ReturnType<typeof launchBrowser>>;
let root: string;

beforeAll(async () => {
  browser = await launchBrowser();
  // Each day's snapshot has the files of the day before, and one more.
  for (const [index, daysAgo] of [9.5, 6.5, 2.5, 1.5].entries()) {
    const description = { creationTime: Date.now() - daysAgo * DAY };
    files[index] = writeSnapshot(source, `t${index}`, Array(index + 1).fill(100_000), { description });
    await fleet.export({ snapshot: `t${index}`, from: source, to: template });
  }
}, 400_000);
beforeEach(() => {
  root = join(createTempDirectory(), HOSTILE);
  // Receipts hold modification times in nanoseconds, which cpSync does not preserve.
  execFileSync('cp', ['-a', template, root]);
});
afterAll(() => browser?.close());

/** Fails if the page loads a resource, logs a message, has an element injected by a name, or is wider than its window. */
async function openPage(path, screenshotName, width = 1100) {
  const page = await browser.newPage();
  await page.setViewport({ width, height: 700 });
  const events = [];
  page.on('request', (request) => events.push(request.url())).on('console', (message) => events.push(message.text()));
  const url = pathToFileURL(path).href;
  await page.goto(url);
  expect(events.filter((event) => event !== url && !event.startsWith('data:'))).toEqual([]);
  expect(await page.$$('img, script, link, iframe, [src]')).toEqual([]);
  expect(await page.evaluate('document.documentElement.scrollWidth - innerWidth')).toBeLessThanOrEqual(0);
  if (process.env.SCREENSHOTS)
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${screenshotName}.png`), fullPage: true });
  return page;
}

const getTexts = (page, selector) =>
  page.$$eval(selector, (elements) => elements.map((element) => element.textContent));
const runDrill = async (options) => (await (await fleet.ferry.drill(root, options)).result()).drills[0];
const toPath = (url) => url.slice('file://'.length);
const runReport = (...args) => runCli(['report', root, ...args]);

function corruptAndDrill() {
  corruptFile(join(root, files[3][3].path));
  return runDrill();
}

test('report counts what is stored and shared, and exits 3 past --max-age', async () => {
  const sumSizes = (list) => list.reduce((sum, { size }) => sum + size, 0);
  const { code, json } = await runReport('--max-age', '37h', '--json');
  expect(code).toBe(0);
  expect(json.tables).toMatchObject([
    {
      table: 't',
      lastGood: { snapshot: 't3', bytes: sumSizes(files[3]), bytesCopied: files[3][3].size },
      bytesStored: sumSizes(files[3]),
      bytesShared: sumSizes([...files[0], ...files[1], ...files[2]]),
    },
  ]);
  expect(json.tables[0].lastGood.ageSeconds / 3600).toBeCloseTo(36, 0);
  expect(await runReport('--max-age', '35h')).toMatchObject({
    code: 3,
    stderr: expect.stringContaining('t (1d 12h old)'),
  });
  expect(await fleet.report(root, { tables: ['other'], maxAgeSeconds: 1e9 })).toMatchObject({ ok: false });
  expect(await fleet.report(createTempDirectory(), { maxAgeSeconds: 1e9 })).toMatchObject({ ok: false });
  await expect(fleet.report(join(root, 'typo'))).rejects.toMatchObject({ kind: 'not-found' });
});

test("a backup's page and a drill's show what was checked, and later what is damaged", async () => {
  const backupPage = join(root, '.snapferry/records/t3/report.html');
  const getPageText = async (...args) => (await getTexts(await openPage(...args), 'body'))[0];
  expect(await getPageText(backupPage, 'backup')).toMatch(
    /Good\..*Copied.*KiB\s*1 file.*Already there.*KiB\s*3 files/s,
  );
  const passed = await getPageText(toPath((await runDrill({ snapshot: 't1' })).page), 'drill');
  expect(passed).toContain('No cluster was given, so it was not restored');
  expect(passed).toContain(HOSTILE);

  const failed = await getPageText(toPath((await corruptAndDrill()).page), 'drill-failed');
  expect(failed).toMatch(new RegExp(`Failed\\..*${files[3][3].path}`, 's'));
  expect(await getPageText(backupPage, 'backup-damaged', 400)).toContain('Damaged.');
});

test('one audit report covers all tables of a drill, with objectives, evidence and what was not checked', async () => {
  const copy = createTempDirectory();
  await fleet.export({ snapshot: 'mob', from: CORPUS_ROOT, to: copy });
  await fleet.export({ snapshot: 'mob', from: copy, to: root });
  rmSync(copy, { recursive: true });
  const getAudit = async (options, screenshotName) => {
    const { auditPage, ...result } = await (await fleet.ferry.drill(root, options)).result();
    const page = await openPage(toPath(auditPage), screenshotName);
    const stored = JSON.parse(readFileSync(toPath(auditPage).replace(/html$/, 'json')));
    return { result, stored, text: (await getTexts(page, 'body'))[0] };
  };

  const { stored, text } = await getAudit({}, 'audit');
  expect(stored).toMatchObject({
    passed: true,
    operator: expect.stringContaining(`${userInfo().username}@${hostname()}`),
  });
  expect(stored.drills[1].recoveryPointAgeSeconds / 3600).toBeCloseTo(36, 0);
  expect(text).toContain(JSON.parse(readFileSync(join(root, '.snapferry/records/t3/record.json'))).identity);
  expect(text).toMatch(/2 of 2.*No restore was performed.*relies on the one made at backup time. Applies to: mob/s);

  const missed = await getAudit({ tables: ['t', 'absent'], maxAgeSeconds: 26 * 3600 }, 'audit-failed');
  expect(missed.result.drills[0].checks.at(-1)).toMatchObject({ name: 'Recovery point', outcome: 'failed' });
  expect(missed.text).toMatch(/Failed\..*absent: There is no good backup.*0 of 2.*1d 12h, objective missed/s);
});

test('list shows the state and size of each snapshot, and its time with the zone', async () => {
  rmSync(join(root, files[3][3].path));
  const { code, stdout } = await runCli(['list', root], { env: { TZ: 'Asia/Kolkata' } });
  const [header, first, , , last, , fault] = stdout.split('\n');
  expect([code, header]).toEqual([0, expect.stringMatching(/^SNAPSHOT +TABLE +CREATED +STATE +SIZE$/)]);
  expect(first).toMatch(/^t0 +t +\S+\+05:30 +good +\d+\.\d KiB$/);
  const [{ creationTime }] = (await fleet.listSnapshots(root)).snapshots;
  expect(Date.parse(first.split(/ +/)[2])).toBe(creationTime - (creationTime % 1000));
  expect([last.indexOf('damaged'), last.length]).toEqual([header.indexOf('STATE'), header.length]);
  expect(fault).toBe(`t3: ${files[3][3].path.replace('archive/', '')}: missing.`);
});

test('the timeline has each backup and drill at its time', async () => {
  await runDrill({ snapshot: 't1' });
  await corruptAndDrill();
  const html = join(createTempDirectory(), 'report.html');
  const { code, stdout } = await runReport('--max-age', '26h', '--html', html);
  expect(code).toBe(3);
  expect(stdout).toMatch(/^t +#\.+#\.+#\.+X\.+ +4 +2d 12h old .* FAILED/m);
  const page = await openPage(html, 'overview');
  expect((await getTexts(page, 'h1'))[0]).toContain(HOSTILE);
  const barPositions = await page.$$eval('.backup', (bars) =>
    bars.map((bar) => bar.querySelector('rect').getBoundingClientRect().x),
  );
  expect((barPositions[2] - barPositions[1]) / (barPositions[1] - barPositions[0])).toBeCloseTo(4 / 3, 1);
  for (const selector of ['.backup.bad', '.drill.good', '.drill.bad']) expect(await page.$$(selector)).toHaveLength(1);
  const getVisibleRows = () =>
    page.$$eval('tr', (rows) => rows.filter((row) => row.checkVisibility()).map((row) => row.textContent));
  expect(await getVisibleRows()).not.toContainEqual(expect.stringMatching(/t3.*damaged/s));
  await page.click('summary::-p-text("Backups (4)")');
  expect(await getVisibleRows()).toContainEqual(expect.stringMatching(/t3.*damaged/s));
});

test('row keys are escaped', async () => {
  const [row, path] = [`</code></td><script>alert(1)</script>${HOSTILE}`, join(createTempDirectory(), 'page.html')];
  const stored = JSON.parse(readFileSync(toPath((await runDrill()).page).replace(/html$/, 'json')));
  const first = [{ row, family: 'f', qualifier: HOSTILE, timestamp: 1, reason: 'different-value' }];
  writeLocalFile(path, renderDrillPage({ ...stored, differences: { count: 2, first }, warnings: [row] }));
  expect(await getTexts(await openPage(path, 'differences'), 'td code')).toEqual(
    expect.arrayContaining([row, `f:${HOSTILE}`]),
  );
});

test('a backup with a missing file, an altered manifest or no record is not good', async () => {
  rmSync(join(root, files[2][2].path));
  corruptFile(join(root, '.hbase-snapshot/t1/data.manifest'), 60);
  expect((await fleet.report(root)).tables[0].backups.map(({ state }) => state)).toEqual([
    'good',
    'damaged',
    'damaged',
    'damaged',
  ]);
  const foreign = await fleet.report(CORPUS_ROOT, { tables: ['split'], maxAgeSeconds: 1e12 });
  expect(foreign).toMatchObject({ ok: false, tables: [{ backups: [{ state: 'unchecked' }] }] });
});
