import pMap from 'p-map';
import { ignoreErrorKinds } from '../../common/errors.ts';
import { metadataPaths, readDocument, writeDocument } from '../../repository/metadata-files.ts';
import { walkDirectory } from '../../store/reading.ts';
import type { Store } from '../../store/store.ts';
import type { AuditReport } from './audit.ts';
import { renderAuditPage } from './audit-page.ts';
import type { DrillReport } from './report.ts';
import { renderDrillPage } from './report-page.ts';

const REPORT_FILE = 'report.json';

/** One of a drill's workflows, with its history as Temporal's JSON. */
export interface WorkflowHistory {
  workflowType: string;
  json: string;
}

/** Writes report.json last, so that a visible report always has its page and histories. Returns the page's URL. */
export async function writeDrillReport(
  store: Store,
  directory: string,
  report: DrillReport,
  histories: AsyncIterable<WorkflowHistory>,
): Promise<string> {
  const writeText = (name: string, text: string): Promise<unknown> =>
    store.write(`${directory}/${name}`, Buffer.from(text), { replace: true });
  let historyCount = 0;
  for await (const { workflowType, json } of histories)
    await writeText(`history-${++historyCount}-${workflowType}.json`, json);
  await writeText('report.html', renderDrillPage(report));
  const page = getFileUrl(store, `${directory}/report.html`);
  await writeDocument(store, `${directory}/${REPORT_FILE}`, { ...report, page });
  return page;
}

/** Returns the page's URL. */
export async function writeAuditReport(store: Store, directory: string, audit: AuditReport): Promise<string> {
  await store.write(`${directory}/audit.html`, Buffer.from(renderAuditPage(audit)), { replace: true });
  await writeDocument(store, `${directory}/audit.json`, audit);
  return getFileUrl(store, `${directory}/audit.html`);
}

function getFileUrl(store: Store, path: string): string {
  return `${store.url.replace(/\/?(\?endpoint=.*)?$/, '')}/${path}`;
}

/** Oldest first. */
export async function readDrillReports(store: Store): Promise<DrillReport[]> {
  const paths: string[] = [];
  for await (const files of walkDirectory(store, metadataPaths.drills))
    paths.push(...files.map(({ path }) => path).filter((path) => path.endsWith(`/${REPORT_FILE}`)));
  const readReport = (path: string): Promise<DrillReport | undefined> =>
    ignoreErrorKinds(readDocument(store, path), 'damaged');
  const reports = (await pMap(paths, readReport, { concurrency: 32 })).filter((report) => report !== undefined);
  return reports.sort((a, b) => Date.parse(a.finishedAt) - Date.parse(b.finishedAt));
}
