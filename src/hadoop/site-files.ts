import { existsSync, readFileSync } from 'node:fs';
import { homedir, tmpdir, userInfo } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type Element, parseXmlDocument } from 'slimdom';
import { SnapferryError } from '../common/errors.ts';
import { DEFAULT_VALUES, getCurrentKey } from './hadoop-keys.ts';

const SITE_FILE_NAMES = ['core-site.xml', 'hdfs-site.xml', 'hbase-site.xml'];
/** Where the `hadoop` and `hbase` scripts look: the variable, else a directory of the installation. */
const CONF_DIRECTORIES = [
  ['HADOOP_CONF_DIR', 'HADOOP_HOME', 'etc/hadoop'],
  ['HBASE_CONF_DIR', 'HBASE_HOME', 'conf'],
] as const;
/** Names the site files of one cluster, where a worker serves several. */
const CONF_DIRECTORY_KEY = 'snapferry.conf.dir';
const XINCLUDE = 'http://www.w3.org/2001/XInclude';
/** A variable's name may itself hold variables. */
const VARIABLE = /\$\{((?:[^${}\s]|\$\{[^${}\s]+\})+)\}/g;
/** Hadoop's own limit on nested variables. */
const MAX_DEPTH = 20;
const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

type Properties = Map<string, { value: string; final: boolean }>;
type ConfDirectories = [variable: string, directory: string | undefined][];

export class UnresolvedVariableError extends SnapferryError {}

interface SiteFiles {
  properties: Properties;
  hasHBaseSite: boolean;
}

const siteFileCache = new Map<string, SiteFiles>();

/** The Hadoop settings in this process's site files. As in Hadoop's daemons, they are read once per process. */
export class SiteSettings {
  readonly overrides: Record<string, string>;
  /** HBase's defaults describe a standalone HBase, so they apply only where there is an hbase-site.xml. */
  readonly hasHBaseSite: boolean;
  private readonly properties: Properties;

  /** Overrides come with a run, so they are taken literally: they must not be able to read the worker's environment. */
  constructor(overrides: Record<string, string> = {}) {
    this.overrides = Object.fromEntries(Object.entries(overrides).map(([key, value]) => [getCurrentKey(key), value]));
    const confDirectory = overrides[CONF_DIRECTORY_KEY];
    const confDirectories: ConfDirectories = confDirectory
      ? [[CONF_DIRECTORY_KEY, confDirectory]]
      : findConfDirectories();
    const key = JSON.stringify(confDirectories);
    const files = siteFileCache.get(key) ?? readSiteFiles(confDirectories);
    siteFileCache.set(key, files);
    this.properties = files.properties;
    this.hasHBaseSite = files.hasHBaseSite;
  }

  /** For a client: `snapferry.conf.dir` may exist on the workers alone, and then only the overrides are known. */
  static forClient(overrides: Record<string, string> = {}): Pick<SiteSettings, 'get'> {
    const confDirectory = overrides[CONF_DIRECTORY_KEY];
    return !confDirectory || existsSync(confDirectory)
      ? new SiteSettings(overrides)
      : { get: (name) => overrides[name] || undefined };
  }

  /** Returns the trimmed and expanded value. An empty value counts as unset. */
  get(name: string): string | undefined {
    return this.expand(name, 0)?.trim() || undefined;
  }

  getList(name: string): string[] {
    return this.get(name)?.match(/[^,\s]+/g) ?? [];
  }

  getKeys(prefix: string): string[] {
    const keys = new Set([...this.properties.keys(), ...Object.keys(this.overrides)]);
    return [...keys].filter((key) => key.startsWith(prefix));
  }

  private expand(name: string, depth: number): string | undefined {
    if (Object.hasOwn(this.overrides, name)) return this.overrides[name];
    const substitute = (text: string): string =>
      text.replace(VARIABLE, (_, written: string) => {
        const variable = substitute(written);
        const found =
          depth < MAX_DEPTH
            ? (getBuiltInVariable(variable) ?? this.expand(getCurrentKey(variable), depth + 1))
            : undefined;
        if (found !== undefined) return found;
        const reason = depth < MAX_DEPTH ? 'is not set' : 'refers to itself';
        throw new UnresolvedVariableError(
          'usage',
          `The Hadoop setting ${name} uses the variable ${written}, which ${reason}.`,
        );
      });
    const value = this.properties.get(name)?.value ?? DEFAULT_VALUES.get(name);
    return value && substitute(value);
  }
}

/** A Hadoop duration in milliseconds, such as `60s`. A number without a unit is milliseconds. */
export function parseHadoopDuration(name: string, text: string): number {
  const [, count, unit = 'ms'] = /^(\d+)\s*([a-z]+)?$/.exec(text.toLowerCase()) ?? [];
  const milliseconds = Number(count) * (UNIT_MS[unit] ?? Number.NaN);
  if (milliseconds > 0) return milliseconds;
  throw new SnapferryError('usage', `${name} is ${text}, which is not a time such as 60s.`);
}

function getBuiltInVariable(variable: string): string | undefined {
  const [, name, operator, fallback] = /^env\.(\w+)(?:(:?-)(.*))?$/.exec(variable) ?? [];
  if (name) return operator === ':-' ? process.env[name] || fallback : (process.env[name] ?? fallback);
  if (variable === 'user.name') return userInfo().username;
  if (variable === 'user.home') return homedir();
  if (variable === 'user.dir') return process.cwd();
  return variable === 'java.io.tmpdir' ? tmpdir() : undefined;
}

function findConfDirectories(): ConfDirectories {
  return CONF_DIRECTORIES.map(([variable, homeVariable, subdirectory]) => {
    const home = process.env[homeVariable];
    const installed = home && join(home, subdirectory);
    return [variable, process.env[variable] || (installed && existsSync(installed) ? installed : undefined)];
  });
}

function readSiteFiles(confDirectories: ConfDirectories): SiteFiles {
  const directories = confDirectories.flatMap(([variable, directory]) => {
    if (!directory || existsSync(directory)) return directory || [];
    throw new SnapferryError('usage', `${variable} names ${directory}, which does not exist.`);
  });
  const properties: Properties = new Map();
  for (const file of SITE_FILE_NAMES.flatMap((name) => directories.map((directory) => join(directory, name)))) {
    if (existsSync(file)) collectProperties(parseSiteFile(file), [file], properties);
  }
  return { properties, hasHBaseSite: directories.some((directory) => existsSync(join(directory, 'hbase-site.xml'))) };
}

/** `files` lists the file that contains `element`, then the files that include it. */
function collectProperties(element: Element, files: [string, ...string[]], properties: Properties): void {
  const children = [...element.children];
  if (element.localName === 'property') {
    const getField = (name: string) =>
      children.find((child) => child.localName === name)?.textContent ?? element.getAttribute(name);
    const [name, value] = [getCurrentKey(getField('name')?.trim() ?? ''), getField('value')];
    if (!name || !value || properties.get(name)?.final) return;
    properties.set(name, { value, final: getField('final')?.trim() === 'true' });
  } else if (element.localName === 'include' && element.namespaceURI === XINCLUDE) {
    const href = element.getAttribute('href') ?? '';
    const file = href.startsWith('file:') ? fileURLToPath(href) : resolve(dirname(files[0]), href);
    if (files.includes(file)) throw new SnapferryError('usage', `${file} includes itself.`);
    const fallback = children.find((child) => child.localName === 'fallback');
    if (fallback && !existsSync(file)) collectProperties(fallback, files, properties);
    else collectProperties(parseSiteFile(file), [file, ...files], properties);
  } else for (const child of children) collectProperties(child, files, properties);
}

function parseSiteFile(file: string): Element {
  try {
    const text = new TextDecoder().decode(readFileSync(file));
    if (text.trim() === '') throw new Error('the file is empty');
    const root = parseXmlDocument(text).documentElement as Element;
    // The parser expands an external entity to nothing, which would drop the settings in it.
    const external = /<!ENTITY\s+(?:%\s+)?(\S+)\s+(?:SYSTEM|PUBLIC)\s/.exec(text.replace(/<!--.*?-->/gs, ''))?.[1];
    if (external) throw new Error(`the entity ${external} is external, and is never fetched; use xi:include`);
    return root;
  } catch (error) {
    // The parser's later lines quote the file, which may contain a secret.
    const [cause, position = ''] = (error as Error).message.split('\n');
    const line = /^At line (\d+)/.exec(position)?.[1];
    throw new SnapferryError(
      'usage',
      `Cannot read ${file}: ${cause}${line ? ` (line ${line})` : ''}.`,
      'It must be readable, well-formed XML in UTF-8.',
    );
  }
}
