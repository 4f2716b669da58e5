// Draws docs/performance.svg from the first table of docs/performance.md, so that the two cannot disagree.

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { html } from '../src/repository/pages/html.ts';

const DOCS = join(import.meta.dirname, '../docs');
const [WIDTH, LABELS, ROW, TOP] = [900, 400, 22, 50];
/** Longer bars are clipped; their label shows the real value. */
const MAX_RATIO = 8;
const toX = (ratio: number) => Math.round(LABELS + (Math.min(ratio, MAX_RATIO) / MAX_RATIO) * (WIDTH - LABELS - 50));

const [, section] = readFileSync(join(DOCS, 'performance.md'), 'utf8').split('\n## ');
const [headers, , ...rows] = section
  .split('\n')
  .filter((line) => line.startsWith('|'))
  .map((line) => line.split('|').map((cell) => cell.trim().replaceAll('`', '')));

const bars = rows.map((cells, index) => {
  const [name, ratio] = ['Case', 'Times as fast'].map((head) => cells[headers.indexOf(head)]);
  const y = TOP + index * ROW;
  const x = toX(Number.parseFloat(ratio));
  return html`
<text x="${LABELS - 8}" y="${y + 12}" text-anchor="end">${name}</text>
<rect x="${LABELS}" y="${y}" width="${x - LABELS}" height="16" fill="${x < toX(1) ? '#d98a5f' : '#5b94c9'}"/>
<text x="${WIDTH - 12}" y="${y + 12}" text-anchor="end">${Number.parseFloat(ratio).toFixed(1)}</text>`;
});

const height = TOP + rows.length * ROW + 10;
const chart = html`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="12" fill="#1c2330">
<title>Times as fast as the peer</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="${LABELS}" y="20" font-size="14">Times as fast as the peer</text>${bars}
<text x="${toX(1)}" y="${TOP - 10}" text-anchor="middle">peer</text>
<path d="M${toX(1)} ${TOP - 6}V${height - 10}" stroke="#5a6475" stroke-dasharray="3"/>
</svg>
`;
writeFileSync(join(DOCS, 'performance.svg'), chart.source);
