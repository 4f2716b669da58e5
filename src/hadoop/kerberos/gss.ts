import { promisify } from 'node:util';
import koffi from 'koffi';
import { SnapferryError } from '../../common/errors.ts';
import type { KerberosIdentity } from './identity.ts';

const LIBRARY = process.platform === 'darwin' ? '/System/Library/Frameworks/GSS.framework/GSS' : 'libgssapi_krb5.so.2';
const CONTINUE_NEEDED = 1;
const NO_CREDENTIALS = 7 << 16;
const STATUS = { routine: 1, mechanism: 2 };
/** 1.2.840.113554.1.2.1.4: a name of the form service@host. */
const HOST_BASED_SERVICE = Buffer.from('2a864886f71201020104', 'hex');
/** 1.2.840.113554.1.2.2.1: service/host@REALM. */
const PRINCIPAL = Buffer.from('2a864886f71201020201', 'hex');
const INITIATE = 1;
const LOGIN_HINT = 'Run kinit, or set KRB5_CLIENT_KTNAME to a keytab, for the user that runs the worker.';

interface GssBuffer {
  length: number;
  value: unknown;
}

// koffi's configuration and type names are process-wide, so all copies of this module must share one binding.
const shared = globalThis as { snapferryGssBinding?: ReturnType<typeof loadBinding> };

function loadBinding() {
  // Looking up a KDC takes more stack than koffi gives a thread by default.
  koffi.config({ ...koffi.config(), async_stack_size: 2 ** 20 });
  const library = koffi.load(LIBRARY);
  koffi.struct('gss_buffer', { length: 'size_t', value: 'void *' });
  koffi.struct('gss_oid', { length: 'uint32_t', elements: 'void *' });
  koffi.struct('gss_setting', { key: 'const char *', value: 'const char *' });
  koffi.struct('gss_settings', { count: 'uint32_t', elements: 'gss_setting *' });
  const declare = (name: string, parameters: string) =>
    library.func(`uint32_t gss_${name}(_Out_ uint32_t *minor, ${parameters})`);
  return {
    importName: declare('import_name', 'gss_buffer *text, gss_oid *type, _Out_ void **name'),
    initContext: declare(
      'init_sec_context',
      `void *credentials, _Inout_ void **context, void *target, void *mechanism, uint32_t flags, uint32_t seconds,
       void *bindings, gss_buffer *input, void *actual, _Out_ gss_buffer *output, void *granted, void *lifetime`,
    ),
    // Only MIT's library has this one.
    acquireFrom: () =>
      declare(
        'acquire_cred_from',
        `void *name, uint32_t seconds, void *mechanisms, int usage, gss_settings *store, _Out_ void **credentials,
         void *actual, void *lifetime`,
      ),
    wrap: declare(
      'wrap',
      'void *context, int encrypt, uint32_t quality, gss_buffer *input, void *encrypted, _Out_ gss_buffer *output',
    ),
    unwrap: declare(
      'unwrap',
      'void *context, gss_buffer *input, _Out_ gss_buffer *output, void *encrypted, void *quality',
    ),
    releaseCredentials: declare('release_cred', '_Inout_ void **credentials'),
    displayStatus: declare(
      'display_status',
      'uint32_t status, int type, void *mechanism, _Inout_ uint32_t *more, _Out_ gss_buffer *text',
    ),
    releaseBuffer: declare('release_buffer', 'gss_buffer *buffer'),
    releaseName: declare('release_name', '_Inout_ void **name'),
    deleteContext: declare('delete_sec_context', '_Inout_ void **context, void *output'),
  };
}

function getBinding(): ReturnType<typeof loadBinding> {
  try {
    shared.snapferryGssBinding ??= loadBinding();
    return shared.snapferryGssBinding;
  } catch (error) {
    throw new SnapferryError(
      'denied',
      `Kerberos needs ${LIBRARY}: ${(error as Error).message}.`,
      'Install libgssapi-krb5-2 (Debian) or krb5-libs (Red Hat).',
    );
  }
}

/** A Kerberos exchange with one service. */
export class GssContext {
  private readonly flags: number;
  private readonly identity: KerberosIdentity;
  private readonly context: unknown[] = [null];
  private readonly target: unknown[] = [null];
  private readonly credentials: unknown[] = [null];
  private readonly service: string;

  /** `service` is like `HTTP@host`, unless it is given as a principal. `flags` are GSS-API's request flags. */
  constructor(service: string | { principal: string }, flags = 0, identity: KerberosIdentity = {}) {
    this.flags = flags;
    this.identity = identity;
    const [name, oid] = typeof service === 'string' ? [service, HOST_BASED_SERVICE] : [service.principal, PRINCIPAL];
    const minor = [0];
    this.service = name;
    this.checkStatus(
      getBinding().importName(
        minor,
        toGssBuffer(Buffer.from(name)),
        { length: oid.length, elements: oid },
        this.target,
      ),
      minor,
    );
  }

  /** Takes the peer's last token and returns the next one to send. It may call the KDC, so it runs off the main thread. */
  async step(input?: Uint8Array): Promise<{ token: Buffer; complete: boolean }> {
    if (!input) await this.acquireCredentials();
    const [minor, output] = [[0], { length: 0, value: null }];
    const request = [
      this.credentials[0],
      this.context,
      this.target[0],
      null,
      this.flags,
      0,
      null,
      input ? toGssBuffer(input) : null,
    ];
    const major: number = await promisify(getBinding().initContext.async)(minor, ...request, null, output, null, null);
    const token = consumeGssBuffer(output);
    this.checkStatus(major, minor);
    return { token, complete: (major & CONTINUE_NEEDED) === 0 };
  }

  wrap(bytes: Uint8Array, encrypt: boolean): Buffer {
    const [minor, output] = [[0], { length: 0, value: null }];
    this.checkMessageStatus(
      getBinding().wrap(minor, this.context[0], Number(encrypt), 0, toGssBuffer(bytes), null, output),
    );
    return consumeGssBuffer(output);
  }

  unwrap(bytes: Uint8Array): Buffer {
    const [minor, output] = [[0], { length: 0, value: null }];
    const major: number = getBinding().unwrap(minor, this.context[0], toGssBuffer(bytes), output, null, null);
    const plain = consumeGssBuffer(output);
    this.checkMessageStatus(major);
    return plain;
  }

  close(): void {
    if (this.credentials[0]) getBinding().releaseCredentials([0], this.credentials);
    if (this.context[0]) getBinding().deleteContext([0], this.context, null);
    if (this.target[0]) getBinding().releaseName([0], this.target);
  }

  private async acquireCredentials(): Promise<void> {
    const { keytab, ticketCache } = this.identity;
    if (!keytab && !ticketCache) return;
    // Each keytab has its own credential cache, so that logins do not interfere.
    const elements = [{ key: 'ccache', value: ticketCache ?? `MEMORY:${keytab}` }];
    if (keytab) elements.push({ key: 'client_keytab', value: keytab });
    const minor = [0];
    const request = [null, 0, null, INITIATE, { count: elements.length, elements }, this.credentials, null, null];
    this.checkStatus(await promisify(getBinding().acquireFrom().async)(minor, ...request), minor);
  }

  /** A modified, replayed or missing message and an expired context are transient: a new connection recovers. */
  private checkMessageStatus(major: number): void {
    if (major !== 0)
      throw new SnapferryError(
        'unavailable',
        `Kerberos message protection failed: ${getStatusText(major, STATUS.routine)}`,
      );
  }

  private checkStatus(major: number, [minor]: number[]): void {
    if (major >>> 16 === 0) return;
    const detail = minor ? getStatusText(minor, STATUS.mechanism) : '';
    const cause =
      major === NO_CREDENTIALS ? `no valid credentials (${detail})` : detail || getStatusText(major, STATUS.routine);
    const message = `Cannot get a Kerberos ticket for ${this.service}: ${cause}.`;
    if (/cannot contact any KDC/i.test(cause)) throw new SnapferryError('unavailable', message);
    const isUnknownService = /^Server .*not found/.test(cause);
    throw new SnapferryError('denied', message, isUnknownService ? 'Name the host as its principal does.' : LOGIN_HINT);
  }
}

/** Returns an Authorization header value that is valid for one request. */
export async function createNegotiateHeader(host: string, identity?: KerberosIdentity): Promise<string> {
  const context = new GssContext(`HTTP@${host}`, 0, identity);
  try {
    return `Negotiate ${(await context.step()).token.toString('base64')}`;
  } finally {
    context.close();
  }
}

function getStatusText(status: number, type: number): string {
  const text = { length: 0, value: null };
  getBinding().displayStatus([0], status, type, null, [0], text);
  return consumeGssBuffer(text).toString();
}

function toGssBuffer(bytes: Uint8Array): GssBuffer {
  return { length: bytes.length, value: bytes };
}

/** Copies a buffer that the library allocated, and frees it. */
function consumeGssBuffer(buffer: GssBuffer): Buffer {
  if (!buffer.value) return Buffer.alloc(0);
  const bytes = Buffer.from(new Uint8Array(koffi.view(buffer.value, Number(buffer.length))));
  getBinding().releaseBuffer([0], buffer);
  return bytes;
}
