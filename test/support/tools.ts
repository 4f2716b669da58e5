// The pinned programs that the tests run, and their paths in the per-user cache. provision.ts installs them.
import { hash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

export const TOOL_CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'snapferry-test');
export const LAB_SOURCES = join(import.meta.dirname, '../lab');

/** One conda-forge environment for each tool. */
export const CONDA_PACKAGES = {
  temporal: ['temporalio-cli=1.7.0'],
  minio: ['minio-server=2025.01.20.14.49.07'],
  seaweed: ['seaweedfs=4.18'],
  openssl: ['openssl=4.0.1'],
  'util-linux': ['util-linux=2.42.2'],
  zsh: ['zsh=5.9'],
  fish: ['fish=4.6.0'],
  // The Firefox package does not declare the libraries that it loads.
  firefox: ['firefox=157.0', 'gtk3=3.24', 'alsa-lib=1.2', 'dbus=1', 'font-ttf-dejavu-sans-mono=2.37'],
  jdk: ['openjdk=25.0.2', 'maven=3.9.16'],
  krb5: ['krb5=1.22.2'],
  gcc: ['gcc=16.2.0'],
  prometheus: ['prometheus=2.34.0'],
  s5cmd: ['s5cmd=2.3.0'],
};

export const JAVA_SOURCES = readdirSync(LAB_SOURCES, { recursive: true })
  .filter((name) => name.endsWith('.java'))
  .sort()
  .map((name) => join(LAB_SOURCES, name));

/** The source files of the tools that are built here. */
const BUILD_INPUTS = {
  promtool: [],
  hbase: [join(LAB_SOURCES, 'pom.xml')],
  'lab-classes': [join(LAB_SOURCES, 'pom.xml'), ...JAVA_SOURCES],
  ozone: [join(LAB_SOURCES, 'ozone/pom.xml'), join(LAB_SOURCES, 'ozone/loopback.c')],
};

/** The name includes a digest of the tool's definition, so a changed pin or source is installed anew. */
export function getToolDirectory(tool) {
  const definition = CONDA_PACKAGES[tool] ?? BUILD_INPUTS[tool].map((path) => readFileSync(path, 'utf8'));
  return join(TOOL_CACHE, `${tool}-${hash('sha1', definition.join()).slice(0, 12)}`);
}

export function getProgramPath(tool, program = tool) {
  const directory = getToolDirectory(tool);
  const path = ['lib/jvm/bin', 'bin', 'sbin'].map((name) => join(directory, name, program)).find(existsSync);
  if (!path)
    throw new Error(`${program} is not installed in ${directory}. Add ${tool} to this project's TOOL_SETS entry.`);
  return path;
}
