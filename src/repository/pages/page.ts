// The layout and components of all HTML pages. A page loads no resources and runs no scripts.
import { formatBytes, formatFileCount } from '../../common/units.ts';
import { type Content, html, Markup } from './html.ts';

type Tone = 'good' | 'bad' | 'plain';

const STYLE = new Markup(`
:root { color-scheme: light dark; --text: #1c2330; --faint: #5a6475; --line: #d9dee6; --back: #fff; --card: #f5f7fa;
  --good: #14753c; --bad: #bd1f2c; --plain: #5a6475 }
@media screen and (prefers-color-scheme: dark) { :root { --text: #e4e8ef; --faint: #9da7b8; --line: #353d4b;
  --back: #14181f; --card: #1d232d; --good: #56cc87; --bad: #ff8087; --plain: #9da7b8 } }
body { margin: 0 auto; padding: 2rem 1.25rem; max-width: 62rem; font: 15px/1.5 system-ui, sans-serif;
  color: var(--text); background: var(--back); overflow-wrap: anywhere }
h1 { font-size: 1.5rem; margin: .25rem 0 } h2 { font-size: 1.1rem; margin: 2rem 0 .5rem }
.faint, th, dt, footer { color: var(--faint); font-weight: normal } footer { margin-top: 2.5rem; font-size: .85rem }
.good { color: var(--good) } .bad { color: var(--bad) } .plain { color: var(--plain) }
.verdict { margin: 1rem 0; padding: .6rem 1rem; border-left: 4px solid; background: var(--card); white-space: pre-wrap }
.verdict span { color: var(--text) }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(9.5rem, 1fr)); gap: .5rem; margin: 1rem 0 }
dl div { background: var(--card); padding: .6rem .8rem; border-radius: 6px }
dt { font-size: .85rem } dd { margin: 0; font-size: 1.1rem; font-weight: 600 }
dd small { display: block; font-size: .85rem; font-weight: normal }
.wide { overflow-x: auto } table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .35rem 1rem .35rem 0; border-bottom: 1px solid var(--line) }
th, b, time { white-space: nowrap } th[scope=row] { width: 1% } td { min-width: 5.5rem }
code { font: .9em ui-monospace, monospace; white-space: pre-wrap; unicode-bidi: plaintext }
summary { cursor: pointer; color: var(--faint) }
svg { width: 100%; min-width: 40rem; fill: currentColor } svg text { font-size: 12px; fill: var(--faint) }
svg line { stroke: var(--line) }
`);

export function renderPage(kind: string, title: string, body: Content): string {
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${kind}: ${title}</title>
<style>${STYLE}</style>
<header><div class="faint">${kind}</div><h1>${title}</h1></header>
<main>${body}</main>
<footer>Written by snapferry. Times are in UTC.</footer>
</html>
`.source;
}

export function renderVerdict(tone: Tone, label: string, sentence: string): Markup {
  return html`<p class="verdict ${tone}"><b>${label}.</b> <span>${sentence}</span></p>`;
}

export function renderStatus(tone: Tone, label: string): Markup {
  return html`<b class="${tone}">${label}</b>`;
}

export function renderCode(text: string | undefined): Content {
  return text !== undefined && html`<code>${text}</code>`;
}

export function formatTime(time: string | number): string {
  return new Date(time).toISOString().slice(0, 19).replace('T', ' ');
}

export function renderTime(timestamp: string | number): Markup {
  return html`<time>${formatTime(timestamp)}</time>`;
}

export function renderTotals({ files, bytes }: { files: number; bytes: number }): Markup {
  return html`${formatBytes(bytes)}<small>${formatFileCount(files)}</small>`;
}

/** Renders figures side by side. Like `renderProperties`, it omits entries without a value. */
export function renderFigures(values: Record<string, Content>): Markup {
  return html`<dl>${getDefinedEntries(values).map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;
}

export function renderProperties(values: Record<string, Content>): Markup {
  const rows = getDefinedEntries(values).map(
    ([name, value]) => html`<tr><th scope="row">${name}</th><td>${value}</td></tr>\n`,
  );
  return html`<table>${rows}</table>`;
}

export function renderTable(headings: string[], rows: Content[][]): Markup {
  const body = rows.map((cells) => html`<tr>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>\n`);
  return html`<div class="wide"><table><tr>${headings.map((head) => html`<th>${head}</th>`)}</tr>${body}</table></div>`;
}

export function renderSection(title: string, ...content: Content[]): Markup {
  return html`<section><h2>${title}</h2>${content}</section>\n`;
}

export function renderOmittedCount(count: number, shown: number): Content {
  return count > shown && html`<p class="faint">And ${count - shown} more.</p>`;
}

export function renderDamagedFiles({
  count,
  first,
}: {
  count: number;
  first: { path: string; reason: string }[];
}): Content {
  const rows = first.map(({ path, reason }) => [renderCode(path), reason]);
  return (
    count > 0 &&
    renderSection('Damaged files', renderTable(['File', 'Error'], rows), renderOmittedCount(count, first.length))
  );
}

export function renderWarnings(texts: string[]): Content {
  return texts.length > 0 && renderSection('Warnings', html`<ul>${texts.map((text) => html`<li>${text}</li>`)}</ul>`);
}

function getDefinedEntries(values: Record<string, Content>): [string, Content][] {
  return Object.entries(values).filter(([, value]) => value !== undefined && value !== false);
}
