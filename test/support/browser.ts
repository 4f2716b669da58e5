import { join } from 'node:path';
import { launch } from 'puppeteer-core';
import { createTempDirectory } from './roots.ts';
import { getToolDirectory } from './tools.ts';

/** Headless Firefox. Its proxy is a closed loopback port, so it can open only files. */
export function launchBrowser() {
  const directory = getToolDirectory('firefox');
  const proxy = ['http', 'ssl'].flatMap((name) => [
    [`network.proxy.${name}`, '127.0.0.1'],
    [`network.proxy.${name}_port`, 9],
  ]);
  return launch({
    browser: 'firefox',
    executablePath: join(directory, 'bin/FirefoxApp/firefox'),
    env: {
      HOME: createTempDirectory(),
      LD_LIBRARY_PATH: join(directory, 'lib'),
      FONTCONFIG_PATH: join(directory, 'etc/fonts'),
    },
    extraPrefsFirefox: {
      ...Object.fromEntries(proxy),
      'network.proxy.type': 1,
      'network.proxy.allow_bypass': false,
      'network.proxy.failover_direct': false,
      'network.dns.disabled': true,
    },
    timeout: 120_000,
  });
}
