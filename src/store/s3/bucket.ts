import { hash } from 'node:crypto';
import { Agent as HttpAgent } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import { S3Client } from '@aws-sdk/client-s3';
import { SnapferryError } from '../../common/errors.ts';
import type { Root } from '../root.ts';
import { type ConnectionSettings, getConnectionSettings } from './connection-settings.ts';
import {
  areCredentialsExpired,
  areCredentialsRejected,
  getRedirectRegion,
  isCredentialProviderError,
  translateS3Error,
} from './errors.ts';

const FALLBACK_REGION = 'us-east-1';
/** The client passes this to its credential providers, which would otherwise read each file once per process. */
const NO_CREDENTIAL_CACHE = { ignoreCache: true };
/** Off EC2 the provider chain ends in the same error as after a timeout on it, so a first failure proves nothing. */
const INITIAL_CREDENTIAL_RETRIES = 2;
const REMOTE_CREDENTIAL_VARIABLES = ['AWS_CONTAINER_CREDENTIALS_FULL_URI', 'AWS_CONTAINER_CREDENTIALS_RELATIVE_URI'];
/** Matches the region, if any, of an AWS endpoint: `s3.REGION`, `s3-REGION`, `s3-fips.dualstack.REGION`. */
const AWS_ENDPOINT =
  /^(https?:\/\/s3(?:-fips)?(?:\.dualstack)?)(?:[.-][a-z]{2}(?:-[a-z]+)+-\d+|-external-1)?(\.amazonaws\.com(?:\.cn)?)$/;
const buckets = new Map<string, Bucket>();

interface HttpRequest {
  headers: Record<string, string>;
  body?: unknown;
}

interface Connection {
  client: S3Client;
  /** The initial access key id. Rejects if there are no credentials. */
  keyId: Promise<string>;
}

/** The connection to one bucket, shared by every store in the process that uses the same settings. */
export class Bucket {
  private readonly root: Root;
  readonly name: string;
  /** False once the server has rejected DeleteObjects, as Google Cloud Storage does. */
  supportsBatchDelete = true;
  private readonly settings: ConnectionSettings;
  private region?: string;
  private endpoint?: string;
  private connection?: Connection;
  private hasLoadedCredentials = false;
  private credentialFailureCount = 0;
  private readonly agents: { httpAgent: HttpAgent; httpsAgent: HttpsAgent };

  static getShared(root: Root): Bucket {
    const key = JSON.stringify([root.authority, root.s3, root.hadoop]);
    const bucket = buckets.get(key) ?? new Bucket(root);
    buckets.set(key, bucket);
    return bucket;
  }

  private constructor(root: Root) {
    this.root = root;
    // The SDK's release is pinned to one that supports the required Node.js version.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
    this.name = root.authority;
    this.region = root.s3?.region;
    this.endpoint = root.s3?.endpoint;
    this.settings = getConnectionSettings(root);
    const options = { keepAlive: true, proxyEnv: this.settings.proxyEnv };
    this.agents = { httpAgent: new HttpAgent(options), httpsAgent: new HttpsAgent(options) };
  }

  /** Makes one attempt. If another region or new credentials could fix its failure, the next call uses them. */
  async call<Result>(verb: string, key: string, request: (client: S3Client) => Promise<Result>): Promise<Result> {
    const connection = this.getConnection();
    try {
      await connection.keyId;
      return await request(connection.client);
    } catch (error) {
      const failure = this.translateError(error, verb, key);
      const region = getRedirectRegion(error);
      if (region) {
        this.region = region;
        this.endpoint = this.endpoint?.replace(AWS_ENDPOINT, `$1.${region}$2`);
      }
      if ((region || areCredentialsRejected(error)) && connection === this.connection) this.connection = undefined;
      if (region) throw new SnapferryError('unavailable', failure.message, `The bucket is in ${region}.`);
      if (isCredentialProviderError(error) && this.isCredentialFailureTransient())
        throw new SnapferryError('unavailable', failure.message, failure.hint);
      const isRenewed =
        areCredentialsExpired(error) &&
        ![undefined, await connection.keyId].includes(await this.getConnection().keyId.catch(() => undefined));
      throw isRenewed ? new SnapferryError('unavailable', failure.message) : failure;
    }
  }

  /** Converts an SDK error to a `SnapferryError`. */
  translateError(error: unknown, verb: string, key: string): SnapferryError {
    if (error instanceof SnapferryError) return error;
    const endpoint = this.root.s3?.endpoint;
    return translateS3Error(error, `${verb} s3://${this.name}/${key}${endpoint ? ` at ${endpoint}` : ''}`, {
      url: `s3://${this.name}`,
      path: key,
    });
  }

  /** A provider that has worked before, or that the environment names, is expected to recover. */
  private isCredentialFailureTransient(): boolean {
    const isRemote = REMOTE_CREDENTIAL_VARIABLES.some((name) => process.env[name]);
    return this.hasLoadedCredentials || isRemote || this.credentialFailureCount <= INITIAL_CREDENTIAL_RETRIES;
  }

  private getConnection(): Connection {
    if (!this.connection) {
      const client = this.createClient();
      const connection = { client, keyId: this.loadAccessKeyId(client) };
      connection.keyId.catch(() => {
        if (this.connection === connection) this.connection = undefined;
      });
      this.connection = connection;
    }
    return this.connection;
  }

  private async loadAccessKeyId(client: S3Client): Promise<string> {
    const { timeoutMs } = this.settings;
    const { promise: timedOut, reject } = Promise.withResolvers<never>();
    const message = `Cannot load the credentials for s3://${this.name}: no response in ${timeoutMs / 1000} s.`;
    const timer = setTimeout(() => reject(new SnapferryError('unavailable', message)), timeoutMs);
    try {
      const { accessKeyId } = await Promise.race([client.config.credentials(), timedOut]);
      this.hasLoadedCredentials = true;
      return accessKeyId;
    } catch (error) {
      this.credentialFailureCount++;
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  private createClient(): S3Client {
    const { endpoint } = this;
    const { profile, pathStyle } = this.root.s3 ?? {};
    const { credentials, useFipsEndpoint, timeoutMs } = this.settings;
    // Any initial region works, since a server that requires another one redirects. The SDK's region lookup, which ends
    // at the instance metadata service, is used only for AWS itself.
    const knownRegion = this.region ?? (endpoint && (process.env.AWS_REGION || FALLBACK_REGION));
    const region = new S3Client({ profile, region: knownRegion }).config.region().catch(() => FALLBACK_REGION);
    const client = new S3Client({
      endpoint,
      profile,
      credentials,
      useFipsEndpoint,
      region: () => region,
      forcePathStyle: pathStyle ?? endpoint !== undefined,
      maxAttempts: 1,
      ...NO_CREDENTIAL_CACHE,
      // The SDK's own checksums run in JavaScript and buffer what they stream.
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
      logger: { debug() {}, info() {}, warn() {}, error() {} },
      requestHandler: { connectionTimeout: 10_000, socketTimeout: timeoutMs, ...this.agents },
    });
    client.middlewareStack.add(
      (next, context) => (args) => {
        addHeaders(args.request as HttpRequest, context.commandName);
        return next(args);
      },
      { step: 'build', priority: 'low' },
    );
    return client;
  }
}

/** The headers that the SDK has no parameter for. */
function addHeaders({ headers, body }: HttpRequest, command: string | undefined): void {
  // Servers from before 2025 know only this checksum for a batch delete or a lock.
  if (command === 'DeleteObjectsCommand' || command === 'PutObjectRetentionCommand')
    headers['content-md5'] = hash('md5', body as string, 'base64');
  if (command !== 'PutObjectCommand' && command !== 'UploadPartCommand') return;
  // A checksum covers the body already, so hashing it again for the signature would be wasted.
  headers['x-amz-content-sha256'] = 'UNSIGNED-PAYLOAD';
  Object.assign(headers, (body as { headers?: object }).headers);
}
