import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findFreePort, startServer } from '../processes.ts';
import { getProgramPath } from '../tools.ts';

export const REALM = 'LAB.TEST';
const USERS = ['alice', 'reader', 'writer', 'backup', 'restorer', 'ranger'];
const PRINCIPALS = {
  hdfs: 'hdfs/localhost',
  hbase: 'hbase/localhost',
  HTTP: 'HTTP/localhost',
  ...Object.fromEntries(USERS.map((name) => [name, name])),
};

/** An MIT KDC with a keytab for each of hdfs, hbase, HTTP and the unprivileged `USERS`. */
export async function startKdc(directory) {
  mkdirSync(directory, { recursive: true });
  const address = `127.0.0.1:${await findFreePort()}`;
  const config = join(directory, 'krb5.conf');
  const log = join(directory, 'log');
  writeFileSync(
    config,
    `[libdefaults]
default_realm = ${REALM}
default_ccache_name = FILE:${directory}/no-cache
default_client_keytab_name = FILE:${directory}/no-keytab
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
rdns = false
qualify_shortname = ""
udp_preference_limit = 1
[realms]
${REALM} = {
  kdc = ${address}
  kdc_listen = ${address}
  kdc_tcp_listen = ${address}
  database_name = ${directory}/principals
  key_stash_file = ${directory}/stash
}
[logging]
kdc = STDERR
`,
  );
  const env = { KRB5_CONFIG: config, KRB5_KDC_PROFILE: config };
  const call = (program, ...args) =>
    execFileSync(getProgramPath('krb5', program), args, { env: { ...process.env, ...env }, stdio: 'pipe' });

  call('kdb5_util', 'create', '-s', '-P', 'test-only');
  const keytabs = {};
  for (const [name, principal] of Object.entries(PRINCIPALS)) {
    keytabs[name] = join(directory, `${name}.keytab`);
    call('kadmin.local', 'addprinc', '-randkey', principal);
    call('kadmin.local', 'ktadd', '-k', keytabs[name], principal);
  }
  const ready = () => readFileSync(log, 'utf8').includes('commencing operation');
  const server = await startServer(getProgramPath('krb5', 'krb5kdc'), ['-n'], { log, env, ready });

  /** Logs in, and returns the environment of a process that uses the ticket. */
  function kinit(name, lifetime = '10h') {
    const cache = `FILE:${join(directory, `${name}-${lifetime}.cache`)}`;
    call('kinit', '-k', '-t', keytabs[name], '-c', cache, '-l', lifetime, PRINCIPALS[name]);
    return { KRB5_CONFIG: config, KRB5CCNAME: cache };
  }
  return { config, keytabs, kinit, superuser: kinit('hdfs'), stop: server.stop };
}

/** A private CA, and a key store with its certificate for localhost. */
export function makeCertificates(directory) {
  mkdirSync(directory, { recursive: true });
  const openssl = (words) =>
    execFileSync(getProgramPath('openssl'), words.split(' '), { cwd: directory, stdio: 'pipe' });
  const newKey = 'req -x509 -newkey rsa:2048 -nodes -days 2';
  openssl(`${newKey} -subj /CN=lab-ca -keyout ca.key -out ca.pem`);
  const extensions = '-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE';
  openssl(`${newKey} -subj /CN=localhost ${extensions} -CA ca.pem -CAkey ca.key -keyout host.key -out host.pem`);
  openssl('pkcs12 -export -inkey host.key -in host.pem -passout pass:test-only -out host.p12');
  const [ca, key, certificate, keyStore] = ['ca.pem', 'host.key', 'host.pem', 'host.p12'].map((name) =>
    join(directory, name),
  );
  return { ca, key, certificate, keyStore, password: 'test-only' };
}
