// Reproduces the output of HBase's SnapshotInfo, which operators' scripts parse.
import type { InspectedFile, SnapshotDescription, SnapshotInfo } from '../../client/index.ts';

export interface InfoSections {
  files?: boolean;
  stats?: boolean;
  schema?: boolean;
  sizeInBytes?: boolean;
}

const SEPARATOR = '-'.repeat(40);
const STATE_LABELS = { live: '', mob: '', archive: '(archive)', missing: '(NOT FOUND)', 'wrong-size': '(CORRUPTED)' };

export function formatSnapshotList(snapshots: SnapshotDescription[]): string {
  const header = [...['SNAPSHOT', 'CREATION TIME', 'TTL IN SEC'].map((title) => title.padEnd(20)), 'TABLE NAME'];
  const rows = snapshots.map(({ name, creationTime, ttlSeconds, table }) => [
    name.padEnd(20),
    formatLocalTime(creationTime).padStart(20),
    String(ttlSeconds).padStart(20),
    table,
  ]);
  return [header, ...rows].map((cells) => cells.join(' | ')).join('\n');
}

export function formatSnapshotInfo(info: SnapshotInfo, files: InspectedFile[], sections: InfoSections): string {
  const formatSize = sections.sizeInBytes ? String : formatHadoopSize;
  const { record, health } = info;
  const fields = {
    Name: info.name,
    Type: info.type,
    Table: info.table,
    Format: info.version,
    Created: formatLocalTime(info.creationTime),
    Ttl: info.ttlSeconds,
    Owner: info.owner,
    ...(record && {
      Backup: `${health?.fault ? health.state.toUpperCase() : 'passed'}, exported ${formatLocalTime(Date.parse(record.finishedAt))} from ${record.source}`,
    }),
  };
  const blocks = [
    ['Snapshot Info', SEPARATOR, ...Object.entries(fields).map(([name, value]) => `${name.padStart(7)}: ${value}`)],
  ];
  if (sections.schema) blocks.push(['Table Descriptor', SEPARATOR, formatTableDescriptor(info)]);
  if (sections.files) {
    const formatRow = (file: InspectedFile): string => {
      const path = file.path.replace(/^data\/(default\/|([^/]+)\/)/, (_, __, namespace) =>
        namespace ? `${namespace}:` : '',
      );
      return `${(file.size === undefined ? '-' : formatSize(file.size)).padStart(8)} ${path} ${STATE_LABELS[file.state]}`;
    };
    blocks.push(['Snapshot Files', SEPARATOR, ...files.map(formatRow)]);
  }
  if (sections.files || sections.stats) {
    const { total, byState } = info;
    const formatShare = (bytes: number): string =>
      `${(total.bytes && (100 * bytes) / total.bytes).toFixed(2)}% ${formatSize(bytes)}`;
    blocks.push([
      `${total.files - byState.missing.files} HFiles (${byState.archive.files} in archive, ${byState.mob.files} in mob storage), total size ${formatSize(total.bytes)} ` +
        `(${formatShare(byState.live.bytes)} shared with the source table, ${formatShare(byState.mob.bytes)} in mob dir)`,
      '0 Logs, total size 0',
    ]);
  }
  return `${blocks.map((lines) => lines.join('\n')).join('\n\n')}\n`;
}

function formatTableDescriptor({ table, schema }: SnapshotInfo): string {
  const formatSettings = (settings: Record<string, string>): string =>
    `{${Object.entries(settings)
      .map(([key, value]) => `${key} => '${value}'`)
      .join(', ')}}`;
  const families = schema?.families.map(({ name, settings }) => formatSettings({ NAME: name, ...settings })) ?? [];
  return [`'${table}'`, `{TABLE_ATTRIBUTES => ${formatSettings(schema?.settings ?? {})}}`, ...families].join(', ');
}

function formatLocalTime(milliseconds: number): string {
  const date = new Date(milliseconds);
  return Number.isNaN(date.getTime())
    ? String(milliseconds)
    : new Date(milliseconds - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

/** Formats like Hadoop: `512`, `19.6 K`, `2 M`. */
function formatHadoopSize(bytes: number): string {
  const power = Math.min(5, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const scaled = bytes / 1024 ** power;
  return power === 0 ? String(bytes) : `${Number.isInteger(scaled) ? scaled : scaled.toFixed(1)} ${'KMGTP'[power - 1]}`;
}
