import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, delimiter, join } from 'node:path';
import { startServer } from '../processes.ts';
import { S3_KEYS } from '../s3-servers.ts';
import { getProgramPath, getToolDirectory } from '../tools.ts';

const OPENED = ['java.nio', 'sun.nio.ch', 'java.lang', 'java.lang.reflect', 'java.util', 'java.util.concurrent'];
export const FLAGS = [
  ...[...OPENED, 'jdk.internal.ref', 'jdk.internal.misc'].map((name) => `--add-opens=java.base/${name}=ALL-UNNAMED`),
  '-Dorg.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible=true',
  '--enable-native-access=ALL-UNNAMED',
  '--sun-misc-unsafe-memory-access=allow',
  '-Djava.net.preferIPv4Stack=true',
];
export const QUICK_START = [
  '-Xmx768m',
  '-XX:TieredStopAtLevel=1',
  '-XX:+UseSerialGC',
  '-XX:+UnlockDiagnosticVMOptions',
  '-XX:-BytecodeVerificationRemote',
];

const CORE_SITE = {
  // biome-ignore lint/suspicious/noTemplateCurlyInString: Hadoop expands it. Left unset, s3a:// reaches nothing.
  'fs.s3a.endpoint': '${lab.s3.endpoint}',
  'fs.s3a.endpoint.region': 'us-east-1',
  'fs.s3a.path.style.access': true,
  'fs.s3a.connection.ssl.enabled': false,
  'fs.s3a.aws.credentials.provider': 'software.amazon.awssdk.auth.credentials.EnvironmentVariableCredentialsProvider',
};
const CODECS = 'org.apache.hadoop.hbase.io.compress';
const HBASE_SITE = {
  'hbase.io.compress.zstd.codec': `${CODECS}.zstd.ZstdCodec`,
  'hbase.io.compress.snappy.codec': `${CODECS}.xerial.SnappyCodec`,
  'hbase.io.compress.lz4.codec': `${CODECS}.aircompressor.Lz4Codec`,
  'hbase.io.compress.lzo.codec': `${CODECS}.aircompressor.LzoCodec`,
};
const MAPRED_SITE = {
  'mapreduce.client.completion.pollinterval': 100,
  'mapreduce.client.progressmonitor.pollinterval': 100,
};
export const LOG4J = `log4j.rootLogger=INFO,e
log4j.appender.e=org.apache.log4j.ConsoleAppender
log4j.appender.e.target=System.err
log4j.appender.e.layout=org.apache.log4j.PatternLayout
log4j.appender.e.layout.ConversionPattern=%d %p %c{1}: %m%n
`;

export function formatSiteXml(settings) {
  const escapeXml = (value) => String(value).replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  const properties = Object.entries(settings).map(
    ([name, value]) => `  <property><name>${name}</name><value>${escapeXml(value)}</value></property>\n`,
  );
  return `<configuration>\n${properties.join('')}</configuration>\n`;
}

/**
 * Writes `directory/conf` and runs Java against it. Needs no daemon.
 * - `hdfs`: a running HDFS, whose settings the programs get.
 * - `sites`: further settings by file name, such as `{ 'hbase-site': {...} }`.
 * - `benchmark`: a JVM as operators run it, in place of one that starts quickly.
 */
export async function createJavaTools(directory, { hdfs, sites = {}, benchmark = false, kdc = hdfs?.kdc } = {}) {
  const [java, classes] = [getProgramPath('jdk', 'java'), getToolDirectory('lab-classes')];
  const library = join(getToolDirectory('hbase'), 'lib');
  const jars = readdirSync(library)
    .filter((name) => name.endsWith('.jar'))
    .sort()
    .map((name) => join(library, name));
  const conf = join(directory, 'conf');
  // The HDFS daemons refuse to start without web directories.
  for (const name of ['hdfs', 'datanode', 'static']) mkdirSync(join(conf, 'webapps', name), { recursive: true });
  const defaults = {
    'core-site': { ...CORE_SITE, 'hadoop.tmp.dir': join(directory, 'hadoop') },
    'hbase-site': { ...HBASE_SITE, 'hbase.tmp.dir': join(directory, 'hbase') },
    'mapred-site': { ...MAPRED_SITE, 'mapreduce.jobtracker.staging.root.dir': join(directory, 'jobs') },
  };
  for (const name of Object.keys({ ...defaults, ...hdfs?.sites, ...sites })) {
    writeFileSync(
      join(conf, `${name}.xml`),
      formatSiteXml({ ...defaults[name], ...hdfs?.sites[name], ...sites[name] }),
    );
  }
  writeFileSync(join(conf, 'log4j.properties'), LOG4J);

  /** `args` are JVM options, then a class or a .java file, then its arguments. The programs in test/lab are classes. */
  function command(args, { s3Endpoint, env, withS3 = true } = {}) {
    // The S3 connector is most of the bytes, and opening it slows a start.
    const classPath = [conf, classes, ...jars.filter((jar) => withS3 || !/^(bundle|hadoop-aws)-/.test(basename(jar)))];
    const options = [...(benchmark ? ['-Xmx3g'] : QUICK_START), ...FLAGS, '-cp', classPath.join(delimiter)];
    if (s3Endpoint) options.push(`-Dlab.s3.endpoint=${s3Endpoint}`);
    if (kdc) options.push(`-Djava.security.krb5.conf=${kdc.config}`);
    return {
      command: java,
      args: [...options, ...args],
      // Local MapReduce jobs drop links into the working directory.
      cwd: directory,
      env: { ...process.env, ...S3_KEYS, AWS_EC2_METADATA_DISABLED: 'true', ...kdc?.superuser, ...env },
    };
  }

  /** Resolves to `{ code, stdout, stderr }` whatever the exit code. */
  function run(args, options) {
    const { args: all, cwd, env } = command(addParentWatchdog(args), options);
    return new Promise((resolve, reject) => {
      execFile(java, all, { cwd, env, maxBuffer: 2 ** 29 }, (error, stdout, stderr) => {
        if (typeof error?.code === 'string') reject(error);
        else resolve({ code: error ? error.code : 0, stdout, stderr });
      });
    });
  }

  /** Like `run`, but returns stdout and fails unless the program succeeds. */
  async function output(args, options) {
    const { code, stdout, stderr } = await run(args, options);
    if (code !== 0) throw new Error(`${args.join(' ')} exited with ${code}:\n${stdout}${stderr.slice(-4000)}`);
    return stdout;
  }

  /** A server that is up once its log, `directory/NAME.log`, holds `readyText`. It can be killed and started again. */
  function daemon(name, readyText, args, options) {
    const log = join(directory, `${name}.log`);
    let server: Promise<{ pid: number; stop(): Promise<void> }> | undefined;
    return {
      log,
      async start() {
        rmSync(log, { force: true });
        const { args: all, env } = command(addParentWatchdog(args), options);
        server = startServer(java, all, { log, env, ready: () => readFileSync(log, 'utf8').includes(readyText) });
        await server;
      },
      pid: async () => (await server).pid,
      kill: async () => (await server?.catch(() => undefined))?.stop(),
    };
  }

  return { conf, env: { HADOOP_CONF_DIR: conf, HBASE_CONF_DIR: conf }, command, run, output, daemon };
}

export function addParentWatchdog(args) {
  const main = args.findIndex((arg) => !arg.startsWith('-'));
  return args[main].endsWith('.java') ? args : args.toSpliced(main, 0, 'ParentWatchdog');
}
