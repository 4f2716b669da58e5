// Keeps the shared servers running until Ctrl-C, so that repeated runs of one test file start at once.
import './environment.ts';
import { once } from 'node:events';
import { startServerBroker } from './server-broker.ts';

const broker = await startServerBroker();
console.log(`Run: TEST_SERVERS=${broker.url} npx vitest run FILE`);
await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
await broker.stop();
