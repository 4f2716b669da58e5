import type { Command } from 'commander';
import { waitForSignal } from '../exit.ts';
import { createLogLevelOption, METRICS_FLAG } from '../flags/monitoring.ts';
import { JSON_FLAG } from '../flags/root.ts';
import { parseCount } from '../flags/values.ts';
import { createJsonLogger } from '../output/json-logger.ts';
import { print, printJson } from '../output/print.ts';
import { withSnapferry } from '../session.ts';

interface ServerFlags {
  json?: boolean;
  port?: number;
  uiPort?: number;
  metrics?: string;
  logLevel: string;
}

export function addServer(program: Command): void {
  program
    .command('server')
    .description('run the embedded Temporal server, its UI and its schedules until interrupted')
    .option(
      '--port <port>',
      'the service port, unless the server is already running (default: a free port)',
      parseCount,
    )
    .option('--ui-port <port>', 'the UI port, unless the server is already running (default: a free port)', parseCount)
    .option(...METRICS_FLAG)
    .addOption(createLogLevelOption())
    .option(...JSON_FLAG)
    .addHelpText('after', '\nExample:\n  snapferry server --ui-port 8233')
    .action(async ({ json, port, uiPort, metrics, logLevel }: ServerFlags) => {
      const signalReceived = waitForSignal();
      const logger = await createJsonLogger(logLevel);
      const onNotice = (text: string): void => logger.warn(text);
      await withSnapferry(
        async ({ embedded, policies }) => {
          const abortController = new AbortController();
          void signalReceived.then(() => abortController.abort());
          const onReady = (): void =>
            json
              ? printJson(embedded)
              : print(`Temporal UI: ${embedded?.uiUrl}\nService:     ${embedded?.address}\nPress Ctrl-C to stop.`);
          await policies.serve(abortController.signal, { metricsAddress: metrics, logger, onNotice, onReady });
        },
        { embedded: true, port, uiPort, onNotice },
      );
    });
}
