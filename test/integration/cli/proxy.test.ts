import { expect, test } from 'vitest';
import { buildExportArgs, createHome } from '../../support/cli.ts';
import { findFreePort } from '../../support/processes.ts';
import { createTempDirectory } from '../../support/roots.ts';
import { writeSnapshot } from '../../support/synthetic.ts';

test('the embedded server is reached without the proxy', async () => {
  const [from, closedProxy] = [createTempDirectory(), `http://127.0.0.1:${await findFreePort()}`];
  writeSnapshot(from, 's', [1000]);
  const env = { https_proxy: closedProxy, http_proxy: closedProxy };
  const { code, stderr } = await createHome().run(buildExportArgs('s', from, createTempDirectory()), { env });
  expect(code, stderr).toBe(0);
});
