import { readFileSync } from 'node:fs';
import { SnapferryError } from '../../common/errors.ts';
import { parseKey } from '../../rows/scan/keys.ts';

/** Reads one row key per line, with `\xNN` escapes. `-` is the standard input. */
export function readKeyFile(path: string): Buffer[] {
  const lines = readText(path).split(/\r\n|[\r\n]/);
  return lines.flatMap((rawLine, index) => {
    // Concatenated files have a BOM at the start of each.
    const line = rawLine.replace(/^\uFEFF/, '');
    const createError = (reason: string, hint?: string): SnapferryError =>
      new SnapferryError('usage', `${path}, line ${index + 1}: ${reason}`, hint);
    if (line.trim() === '') return [];
    if (line.includes('\0'))
      throw createError('it has a NUL byte.', 'Save the file as UTF-8, and write that byte as \\x00.');
    if (line.trim() !== line)
      throw createError(
        `it is ambiguous whether the whitespace around ${JSON.stringify(line)} is part of the key.`,
        'Remove it, or write a space as \\x20 and a tab as \\x09.',
      );
    try {
      return [parseKey(line)];
    } catch (error) {
      throw createError((error as SnapferryError).message, (error as SnapferryError).hint);
    }
  });
}

function readText(path: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path === '-' ? 0 : path));
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code !== 'ERR_ENCODING_INVALID_ENCODED_DATA')
      throw new SnapferryError('usage', `Cannot read --rows: ${message}`);
    throw new SnapferryError(
      'usage',
      `${path} is not UTF-8 text.`,
      'Save it as UTF-8, and write other bytes as \\xNN.',
    );
  }
}
