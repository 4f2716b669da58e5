/** The location and connection settings of a root. It is stored in workflow histories, so it contains no secret. */
export interface Root {
  /** The canonical spelling. */
  scheme: string;
  /** A bucket, a `host:port` or a name service. */
  authority: string;
  /** Absolute and normalised, with no trailing slash. */
  path: string;
  s3?: S3Settings;
  /** Hadoop settings that override the worker's site files. */
  hadoop?: Record<string, string>;
}

export interface S3Settings {
  endpoint?: string;
  /** A profile in the worker's AWS files. */
  profile?: string;
  region?: string;
  /** On by default with an endpoint. */
  pathStyle?: boolean;
  encryption?: 'AES256' | 'aws:kms' | 'aws:kms:dsse';
  kmsKeyId?: string;
}

export type RootSettings = Pick<Root, 's3' | 'hadoop'>;

/** The same for all spellings of a root. */
export function formatRootUrl(root: Root): string {
  const endpoint = root.s3?.endpoint ? `?endpoint=${root.s3.endpoint}` : '';
  return `${root.scheme}://${root.authority}${root.path}${endpoint}`;
}
