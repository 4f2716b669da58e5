import { expect, test } from 'vitest';
import { createRemoteError } from '../../../../src/hbase/rpc/errors.ts';

// The first two are replies of HBase 2.6.4 during a restart.
test.for([
  ['CachedClusterId.getFromCacheOrFetch', 'cachedClusterId', 'unavailable'],
  ['ActiveMasterManager.getActiveMasterServerName', 'activeMasterManager', 'unavailable'],
  ['Other.call', 'other', 'refused'],
])("a master's NullPointerException in %s on field %s is %s", ([call, field, kind]) => {
  const text = `Cannot invoke "org.apache.hadoop.hbase.master.${call}()" because "this.${field}" is null`;
  expect(createRemoteError('master:16000', 'java.io.IOException', text).kind).toBe(kind);
});
