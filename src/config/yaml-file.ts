import didYouMean from 'didyoumean2';
import { type Document, isAlias, isMap, isScalar, isSeq, LineCounter, type Node, parseDocument, visit } from 'yaml';
import type * as z from 'zod/mini';
import english from 'zod/v4/locales/en.js';
import { SnapferryError } from '../common/errors.ts';

export type YamlPath = PropertyKey[];

const SECRET_KEY = /secret|passw|token|access.?key|credential|private.?key/i;
const TYPE_NAMES: Record<string, string> = {
  string: 'a string',
  int: 'an integer',
  number: 'a number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a mapping',
  record: 'a mapping',
};

/** Common copy-and-paste errors, for which the YAML parser's message is misleading. */
const PASTE_ERRORS: [RegExp, string][] = [
  [/^```/m, 'This line is a Markdown code fence, not YAML. Remove it.'],
  [/(?<=^[^#\n]*)\u00a0/m, 'This line has a no-break space. Replace it with a space.'],
];

export const NO_SECRETS_MESSAGE =
  "Credentials are not allowed here, because they would be stored in each run's history. Use s3.profile, keytab, or env for a webhook.";

export function formatError(error: unknown): string {
  return error instanceof SnapferryError && error.hint ? `${error.message} ${error.hint}` : (error as Error).message;
}

/**
 * A YAML file that collects errors with their line numbers. Errors never quote the file, which may contain a secret.
 */
export class YamlFile {
  private readonly file: string;
  private readonly lines = new LineCounter();
  private readonly document: Document;
  private readonly errors: { line: number; text: string }[] = [];

  constructor(file: string, text: string) {
    this.file = file;
    this.document = parseDocument(text.replace(/\r(?!\n)/g, '\n'), {
      lineCounter: this.lines,
      prettyErrors: false,
      merge: true,
      stringKeys: true,
    });
    // Later errors are usually consequences of the first.
    const [error] = [...this.document.errors, ...this.document.warnings];
    const pasteError = error && PASTE_ERRORS.find(([pattern]) => pattern.test(text));
    if (pasteError) this.addErrorAtOffset(text.search(pasteError[0]), pasteError[1]);
    else if (error)
      this.addErrorAtOffset(
        error.pos[0],
        error.code === 'MULTIPLE_DOCS' ? 'A second document starts here.' : error.message,
      );
    visit(this.document, {
      Alias: (_, alias) => {
        if (!alias.resolve(this.document))
          this.addErrorAtOffset(alias.range?.[0], 'A value that starts with * needs quotes.');
      },
    });
    this.throwIfErrors();
  }

  /** `listKeys` provides the suggestions for a misspelt key. */
  parse<Schema extends z.ZodMiniType>(schema: Schema, listKeys: () => string[]): z.output<Schema> {
    const result = schema.safeParse(this.toValue(), { error: english().localeError, reportInput: true });
    for (const issue of result.error?.issues ?? []) this.addIssue(issue, [], listKeys);
    this.throwIfErrors();
    return result.data as z.output<Schema>;
  }

  addError(path: YamlPath, text: string): void {
    this.addErrorAtOffset(this.getOffset(path), path.length > 0 ? `${path.join('.')}: ${text}` : text);
  }

  /** Records an exception from `work` as an error at `path`. */
  captureError<T>(path: YamlPath, work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      this.addError(path, formatError(error));
      return undefined;
    }
  }

  throwIfErrors(): void {
    if (this.errors.length === 0) return;
    const lines = this.errors.sort((a, b) => a.line - b.line).map(({ line, text }) => `${this.file}:${line}: ${text}`);
    throw new SnapferryError('usage', [...new Set(lines)].join('\n'));
  }

  private toValue(): unknown {
    const value = this.captureError([], () => this.document.toJS({ maxAliasCount: 10_000 }));
    // Applying an accidentally truncated file would delete every schedule.
    if (value === null) this.addError([], 'The file is empty.');
    this.throwIfErrors();
    return value;
  }

  private addIssue(issue: z.core.$ZodIssue, parent: YamlPath, listKeys: () => string[]): void {
    const path = [...parent, ...issue.path];
    if (issue.code === 'unrecognized_keys') {
      for (const key of issue.keys) {
        const suggestion = didYouMean(key, listKeys(), { threshold: 0.6 });
        const hint = suggestion && suggestion !== key ? ` Did you mean ${suggestion}?` : '';
        this.addError([...path, key], SECRET_KEY.test(key) ? NO_SECRETS_MESSAGE : `Unknown setting.${hint}`);
      }
    } else if (issue.code === 'invalid_union') {
      // Report the issues of the union member that matches the value's type.
      const isOtherType = ({ code, path }: z.core.$ZodIssue): boolean => code === 'invalid_type' && path.length === 0;
      const memberIssues = issue.errors.find((issues) => !issues.some(isOtherType)) ?? issue.errors[0] ?? [];
      for (const inner of memberIssues) this.addIssue(inner, path, listKeys);
    } else if (issue.code === 'invalid_key') {
      this.addError(path, issue.issues[0]?.message ?? issue.message);
    } else if (issue.code === 'invalid_type') {
      const { input, expected } = issue;
      const quoteHint = expected === 'string' && typeof input !== 'object' ? ' Put it in quotes.' : '';
      this.addError(
        path,
        input === undefined ? 'This setting is required.' : `Expected ${TYPE_NAMES[expected] ?? expected}.${quoteHint}`,
      );
    } else this.addError(path, issue.message);
  }

  /** The offset of the deepest key or item of `path` that exists in the file. */
  private getOffset(path: YamlPath): number | undefined {
    let node: unknown = this.document.contents;
    let offset = (node as Node | null)?.range?.[0];
    for (const segment of path) {
      if (isAlias(node)) node = node.resolve(this.document);
      const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.value === segment) : undefined;
      node = isSeq(node) ? node.items[segment as number] : pair?.value;
      offset = ((pair?.key ?? node) as Node | undefined)?.range?.[0] ?? offset;
    }
    return offset;
  }

  private addErrorAtOffset(offset: number | undefined, text: string): void {
    this.errors.push({ line: this.lines.linePos(offset ?? 0).line, text });
  }
}
