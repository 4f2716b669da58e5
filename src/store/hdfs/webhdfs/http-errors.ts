import { parseJson } from '../../../common/parse-json.ts';
import { createExceptionError, HdfsError, NAME_SERVICE_HINT, PERMISSION_HINT } from '../errors.ts';

const CA_HINT = `Name the CA's PEM file in the Hadoop setting snapferry.tls.ca or in NODE_EXTRA_CA_CERTS. To make one from a JKS truststore: keytool -list -rfc -keystore truststore.jks > ca.pem`;
const PORT_HINT = "Check that this is the NameNode's web port (dfs.namenode.http-address) and whether it uses HTTPS.";

/** Never quotes a body that is not WebHDFS's JSON: error pages echo the request URL, including its token. */
export function createRemoteError(action: string, url: URL, status: number, body: string): HdfsError {
  const remote = parseJson<{ RemoteException?: { exception?: string; message?: string } }>(body)?.RemoteException;
  if (!remote) {
    const message = `Cannot ${action}: ${url.origin} answered with HTTP status ${status}.`;
    if (status === 401) return new HdfsError('denied', message, 'Unauthenticated');
    if (status === 403) return new HdfsError('denied', message, 'Forbidden', PERMISSION_HINT);
    if (status >= 500 || status === 408 || status === 429) return new HdfsError('unavailable', message, 'Network');
    return new HdfsError('usage', message, 'NotWebHdfs', PORT_HINT);
  }
  const cause = redactSecrets(remote.message?.split('\n')[0] ?? '', url);
  const error = createExceptionError(action, remote.exception ?? 'Exception', cause);
  if (status === 401) error.reason = 'Unauthenticated';
  return error;
}

export function createNetworkError(action: string, url: URL, error: NodeJS.ErrnoException): HdfsError {
  const { code = error.message } = error;
  const message = `Cannot ${action}: the connection to ${url.origin} failed (${code}).`;
  if (code === 'ERR_PROXY_TUNNEL')
    return new HdfsError('unavailable', `${message} ${error.message}`, 'Network', 'Check HTTPS_PROXY and NO_PROXY.');
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') {
    return new HdfsError('denied', message, 'Certificate', 'Name the host as its certificate does.');
  }
  if (/CERT|UNABLE_TO_VERIFY/.test(code)) return new HdfsError('denied', message, 'Certificate', CA_HINT);
  if (/^(EPROTO|HPE_INVALID_CONSTANT|ERR_SSL_WRONG_VERSION_NUMBER)$/.test(code)) {
    return new HdfsError('usage', message, 'NotWebHdfs', PORT_HINT);
  }
  const hint = code === 'ENOTFOUND' ? NAME_SERVICE_HINT : undefined;
  return new HdfsError('unavailable', message, 'Network', hint, { cause: error });
}

function redactSecrets(text: string, url: URL): string {
  const secrets = ['delegation', 'token', '_'].flatMap((name) => url.searchParams.get(name) || []);
  return secrets
    .reduce((rest, secret) => rest.replaceAll(secret, '…'), text)
    .replace(/(https?:\/\/[^\s?]*)\?\S*/g, '$1')
    .replace(/\b(delegation|token)=[^\s&]+/g, '$1=…');
}
