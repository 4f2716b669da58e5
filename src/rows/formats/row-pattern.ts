import { SnapferryError } from '../../common/errors.ts';

/**
 * Compiles a Java regular expression as Export accepts it. JavaScript's Unicode mode rejects most Java-only syntax, which
 * would otherwise silently match differently.
 */
export function compileRowPattern(javaRegex: string): RegExp {
  const [, ignoresCase, rest = ''] = /^(\(\?i\))?(.*)$/s.exec(javaRegex) ?? [];
  // Java allows any punctuation to be escaped.
  const source = rest.replace(/\\([^\w]|_)/gu, (_, char: string) => `\\u{${char.codePointAt(0)?.toString(16)}}`);
  try {
    if (/\[[^\]]*(&&|\[)|\\[pPv]/.test(source)) throw new SyntaxError('nested and named classes are not supported');
    return new RegExp(source, ignoresCase ? 'isu' : 'su');
  } catch (error) {
    throw new SnapferryError(
      'usage',
      `The regular expression ${javaRegex} cannot be used: ${(error as Error).message.replace(/^.*: /s, '')}.`,
      'Use only syntax that Java and JavaScript share.',
    );
  }
}
