// Installs the tools that tests need into the per-user cache, without root. It uses no JDK, Maven or compiler from PATH.
import { execFile } from 'node:child_process';
import {
  existsSync,
  globSync,
  mkdirSync,
  mkdtempDisposableSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { getCACertificates } from 'node:tls';
import { promisify } from 'node:util';
import which from 'which';
import { acquireFileLock } from '../../src/common/file-lock.ts';
import { CONDA_PACKAGES, getProgramPath, getToolDirectory, JAVA_SOURCES, LAB_SOURCES, TOOL_CACHE } from './tools.ts';

const MICROMAMBA_RELEASE = 'https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0';
const LOCK_TIMEOUT_MS = 30 * 60_000;

const SERVER_TOOLS = ['temporal', 'minio', 'seaweed', 'openssl', 'util-linux'];
export const TOOL_SETS = {
  integration: [...SERVER_TOOLS, 'zsh', 'fish', 'firefox', 'promtool'],
  cluster: [...SERVER_TOOLS, 'krb5', 'lab-classes', 'ozone', 'prometheus'],
  benchmark: ['temporal', 'minio', 's5cmd', 'lab-classes'],
};

const runProgram = promisify(execFile);

const BUILDS = {
  promtool: { install: installPromtool },
  hbase: {
    requires: ['jdk', 'openssl'],
    async install(directory) {
      await downloadJars(join(LAB_SOURCES, 'pom.xml'), directory);
      const nameNode = ['-cp', `${directory}/lib/*`, 'org.apache.hadoop.hdfs.server.namenode.NameNode'];
      const format = [`-Ddfs.namenode.name.dir=file://${directory}/namenode`, '-format', '-force'];
      await runProgram(getProgramPath('jdk', 'java'), [...nameNode, ...format], { cwd: directory });
    },
  },
  'lab-classes': {
    requires: ['hbase'],
    async install(directory) {
      const options = ['-proc:none', '-cp', `${getToolDirectory('hbase')}/lib/*`, '-d', directory];
      await runProgram(getProgramPath('jdk', 'javac'), [...options, ...JAVA_SOURCES]);
    },
  },
  ozone: {
    requires: ['jdk', 'openssl', 'gcc'],
    async install(directory) {
      await downloadJars(join(LAB_SOURCES, 'ozone/pom.xml'), directory);
      const options = ['-std=gnu23', '-shared', '-fPIC', '-o', join(directory, 'loopback.so')];
      await runProgram(getProgramPath('gcc'), [...options, join(LAB_SOURCES, 'ozone/loopback.c')]);
    },
  },
};

/** Installs those of `tools` that are missing. Fails with one error that names each tool it could not install. */
export async function provisionTools(tools) {
  if (tools.every(isInstalled)) return;
  mkdirSync(TOOL_CACHE, { recursive: true });
  using lock = await acquireFileLock(join(TOOL_CACHE, 'lock.db'), LOCK_TIMEOUT_MS);
  if (!lock) throw new Error(`Timed out waiting for another process to install tools into ${TOOL_CACHE}.`);

  const failures = new Map();
  let micromamba: Promise<string> | undefined;
  async function installTool(tool) {
    if (isInstalled(tool) || failures.has(tool)) return;
    const { requires = [], install } = BUILDS[tool] ?? {};
    for (const dependency of requires) await installTool(dependency);
    const directory = getToolDirectory(tool);
    try {
      const missing = requires.filter((dependency) => failures.has(dependency));
      if (missing.length > 0) throw new Error(`requires ${missing.join(', ')}`);
      console.error(`Installing ${tool} into ${directory}`);
      rmSync(directory, { recursive: true, force: true });
      if (install) {
        mkdirSync(directory);
        await install(directory);
      } else {
        micromamba ??= findMicromamba();
        await createCondaEnvironment(await micromamba, directory, CONDA_PACKAGES[tool]);
      }
      writeFileSync(`${directory}.done`, '');
    } catch (error) {
      failures.set(tool, `${error.stdout ?? ''}${error.stderr ?? error.message}`.trim().slice(-1500));
    }
  }
  for (const tool of tools) await installTool(tool);

  const lines = Map.groupBy(failures.keys(), (tool) => failures.get(tool))
    .entries()
    .map(([reason, names]) => `- ${names.join(', ')}: ${reason}`);
  if (failures.size > 0) throw new Error(`Cannot install these test tools:\n${[...lines].join('\n')}`);
}

function isInstalled(tool) {
  return existsSync(`${getToolDirectory(tool)}.done`);
}

async function findMicromamba() {
  const cached = join(TOOL_CACHE, 'micromamba');
  const found = (await which('micromamba', { nothrow: true })) ?? (existsSync(cached) && cached);
  return found || downloadMicromamba(MICROMAMBA_RELEASE, cached);
}

export async function downloadMicromamba(releaseUrl, path) {
  const url = `${releaseUrl}/micromamba-linux-${process.arch === 'arm64' ? 'aarch64' : '64'}`;
  try {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    writeFileSync(`${path}.partial`, await response.bytes(), { mode: 0o755 });
  } catch (cause) {
    throw new Error(`micromamba is not on PATH, and downloading ${url} failed (${cause.message})`, { cause });
  }
  renameSync(`${path}.partial`, path);
  return path;
}

function createCondaEnvironment(micromamba, directory, packages) {
  const options = ['--yes', '--quiet', '--root-prefix', join(TOOL_CACHE, 'mamba'), '--prefix', directory];
  return runProgram(micromamba, ['create', ...options, '--override-channels', '--channel', 'conda-forge', ...packages]);
}

/** conda-forge's Prometheus has no promtool. Uses the one on PATH, or else unpacks Debian's, which needs no root. */
async function installPromtool(directory) {
  mkdirSync(join(directory, 'bin'));
  const found = await which('promtool', { nothrow: true });
  if (found) return symlinkSync(found, join(directory, 'bin/promtool'));
  if (!(await which('apt-get', { nothrow: true }))) throw new Error('Put promtool on PATH: this host has no apt-get.');
  using temporary = mkdtempDisposableSync(join(directory, 'apt-'));
  const cwd = temporary.path;
  mkdirSync(join(cwd, 'lists/partial'), { recursive: true });
  const runApt = (...args) =>
    runProgram('apt-get', ['-o', `Dir::State::Lists=${cwd}/lists`, '-o', `Dir::Cache=${cwd}`, ...args], { cwd });
  await runApt('update');
  // Debian 13 has split it from the server's package.
  await runApt('download', 'promtool').catch(() => runApt('download', 'prometheus'));
  await runProgram('dpkg-deb', ['--extract', ...globSync('*.deb', { cwd }), 'files'], { cwd });
  renameSync(join(cwd, 'files/usr/bin/promtool'), join(directory, 'bin/promtool'));
}

async function downloadJars(pom, directory) {
  // The pinned JDK has its own CA list. Give it Node's, which includes the CA of a corporate proxy.
  using temporary = mkdtempDisposableSync(join(directory, 'truststore-'));
  const [pem, trustStore] = ['ca.pem', 'ca.p12'].map((name) => join(temporary.path, name));
  writeFileSync(pem, getCACertificates().join('\n'));
  const exportOptions = 'pkcs12 -export -nokeys -jdktrust anyExtendedKeyUsage -passout pass:changeit'.split(' ');
  await runProgram(getProgramPath('openssl'), [...exportOptions, '-in', pem, '-out', trustStore]);

  const options = {
    'javax.net.ssl.trustStore': trustStore,
    'javax.net.ssl.trustStorePassword': 'changeit',
    'maven.repo.local': join(TOOL_CACHE, 'maven'),
    includeScope: 'runtime',
    outputDirectory: join(directory, 'lib'),
    markersDirectory: temporary.path,
  };
  const definitions = Object.entries(options).map(([name, value]) => `-D${name}=${value}`);
  await runProgram(
    getProgramPath('jdk', 'mvn'),
    ['--quiet', '--batch-mode', '--file', pom, ...definitions, 'dependency:copy-dependencies'],
    { env: { ...process.env, JAVA_HOME: dirname(dirname(getProgramPath('jdk', 'java'))) } },
  );
}

if (import.meta.main) {
  await provisionTools([...TOOL_SETS.integration, ...TOOL_SETS.cluster]).catch((error) => {
    console.error(error.message);
    process.exitCode = 1;
  });
}
