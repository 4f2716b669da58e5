// Keeps a developer's own accounts, clusters and Temporal profiles out of every test.
import { devNull } from 'node:os';
import { S3_KEYS } from './s3-servers.ts';

for (const name of Object.keys(process.env)) {
  if (/^(AWS|TEMPORAL|HADOOP|HBASE|KRB5|SNAPFERRY)|^(https?|no|grpc)_proxy$/i.test(name)) delete process.env[name];
}
Object.assign(process.env, S3_KEYS, {
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_REGION: 'us-east-1',
  AWS_CONFIG_FILE: devNull,
  AWS_SHARED_CREDENTIALS_FILE: devNull,
  // Without a UTF-8 locale, a JVM rejects file names outside ASCII.
  LC_ALL: 'C.UTF-8',
  // With a fleet's default, each cancellation and each killed worker would cost a test many seconds.
  SNAPFERRY_HEARTBEAT_SECONDS: '1',
  TEMPORAL_CONFIG_FILE: devNull,
  XDG_CONFIG_HOME: devNull,
});
