let hasPrintedJson = false;

/** Names come from manifests and servers, and must not inject terminal escape sequences. */
function escapeControlCharacters(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`);
}

/** Prints a result to stdout. */
export function print(text: string): void {
  process.stdout.write(`${escapeControlCharacters(text)}\n`);
}

/** Prints progress, a warning or an error to stderr. */
export function printNotice(text: string): void {
  process.stderr.write(`${escapeControlCharacters(text)}\n`);
}

export function printWarnings(warnings: Iterable<string>): void {
  for (const warning of warnings) printNotice(`Warning: ${warning}`);
}

/** Prints only the first document, so that a negative result is not followed by its error. */
export function printJson(value: unknown): void {
  if (!hasPrintedJson) process.stdout.write(`${JSON.stringify(value, null, 2)}\n`);
  hasPrintedJson = true;
}

/** ISO 8601 in the local time zone, with its offset, so that a flag such as `--before` accepts it. */
export function formatZonedTime(milliseconds: number): string {
  if (Number.isNaN(new Date(milliseconds).getTime())) return String(milliseconds);
  return Temporal.Instant.fromEpochMilliseconds(milliseconds).toString({
    timeZone: Temporal.Now.timeZoneId(),
    smallestUnit: 'second',
  });
}

export function formatColumns(rows: string[][]): string {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((maxWidth, row) => Math.max(maxWidth, row[column]?.length ?? 0), 0),
  );
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}
