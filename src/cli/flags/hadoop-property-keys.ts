// The -D keys of ExportSnapshot that are supported or ignored. docs/export.md lists them.

const EXPORT = 'snapshot.export';

/** A trailing dot matches any suffix. */
export const SUPPORTED_KEYS = [
  `${EXPORT}.format.splits`,
  `${EXPORT}.files.attributes.user`,
  `${EXPORT}.files.attributes.group`,
  `${EXPORT}.storage.policy.family.`,
  `${EXPORT}.input.file.grouper.class`,
  `${EXPORT}.input.file.location.resolver.class`,
  'mapreduce.job.name',
  'hbase.rootdir',
  'hbase.snapshot.working.dir',
  'hbase.tmp.dir',
  'hadoop.tmp.dir',
  'fs.s3a.endpoint',
  'fs.s3a.endpoint.region',
  'fs.s3a.path.style.access',
  'fs.s3a.connection.ssl.enabled',
  'fs.s3a.create.storage.class',
  'fs.s3a.encryption.algorithm',
  'fs.s3a.encryption.key',
  'fs.s3a.server-side-encryption-algorithm',
  'fs.s3a.server-side-encryption.key',
];

/** Keys that are accepted but have no effect, with the reason. */
export const IGNORED_KEYS: [keys: string[], reason: string][] = [
  [[`${EXPORT}.skip.tmp`], 'publishing needs no rename on an object store'],
  [
    [
      `${EXPORT}.buffer.size`,
      `${EXPORT}.report.size`,
      `${EXPORT}.default.map.group`,
      `${EXPORT}.copy.references.threads`,
    ],
    'the worker sizes its own buffers and batches',
  ],
  [['snapshot.manifest.size.limit'], 'manifests of up to 2 GiB are streamed'],
  [['dfs.checksum.combine.mode'], 'checksums work between any two stores'],
  [['mapreduce.', 'mapred.', 'yarn.', 'io.file.buffer.size'], 'no MapReduce job runs'],
  [['fs.s3a.aws.credentials.provider'], "the AWS SDK's standard chain finds the keys"],
  [
    [
      'impl',
      'multipart.',
      'multiobjectdelete.enable',
      'threads.',
      'fast.upload',
      'fast.upload.',
      'buffer.dir',
      'block.size',
      'connection.',
      'attempts.',
      'retry.',
      'committer.',
      'max.total.tasks',
      'readahead.range',
      'experimental.',
      'directory.marker.retention',
      'change.detection.',
      'etag.checksum.enabled',
    ].map((key) => `fs.s3a.${key}`),
    'it tunes the S3A connector, which is not used',
  ],
  [[`${EXPORT}.map.bandwidth.mb`], 'ExportSnapshot ignores it too; use -bandwidth'],
  [[`${EXPORT}.checksum.verify`], 'ExportSnapshot ignores it too; use -no-checksum-verify'],
  [[`${EXPORT}.files.attributes.mode`], 'ExportSnapshot ignores it too; use -chmod'],
  [
    [
      `${EXPORT}.input.root`,
      `${EXPORT}.output.root`,
      `${EXPORT}.format.snapshot.name`,
      `${EXPORT}.format.snapshot.dir`,
    ],
    'ExportSnapshot ignores it too',
  ],
];

/** These prefixes also hold keys that select a cluster, a znode or TLS, so only tuning keys are ignored. */
const CLIENT_TUNING_KEY =
  /^(hbase\.(zookeeper|client|rpc)|zookeeper|ipc)\.(.*[._-])?(\w*(timeout|threads?|size|time)|retry|retries|pause|caching|buffer|max\w*|threshold|interval|period|pool|ping|tcp\w+|keep-?alive|prefetch|fanout|useMulti|backpressure|backoff|metrics|compressor|codec)([._-]|$)/i;

/** Why `key` has no effect. Undefined if it must not be ignored. */
export function getIgnoreReason(key: string): string | undefined {
  if (CLIENT_TUNING_KEY.test(key)) return 'the worker has its own timeouts and retries';
  return IGNORED_KEYS.find(([keys]) => matchesAnyKey(key, keys))?.[1];
}

export function matchesAnyKey(key: string, patterns: string[]): boolean {
  return patterns.some((pattern) => (pattern.endsWith('.') ? key.startsWith(pattern) : key === pattern));
}
