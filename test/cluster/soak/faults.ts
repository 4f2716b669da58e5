import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil } from '../../support/processes.ts';

const MIN_CORRUPTION_INTERVAL_MS = 120_000;

/** Each fault takes a request, and calls `recordInjection` once it has been injected. */
function createRequestFaults(random) {
  const createRequestFault = (act, matches?) => ({
    phase: 'request',
    matches,
    act(_, recordInjection) {
      recordInjection();
      return act();
    },
  });
  const createErrorResponse = (status, code, matches?) => createRequestFault(() => ({ status, code }), matches);
  const createBitFlip = (targetDirection, matches, lastInjectedAt = new Map()) => ({
    phase: 'request',
    // Two consecutive corrupt reads of a file are correctly reported as damage, so space them out.
    matches: (call) => matches(call) && Date.now() - (lastInjectedAt.get(call.path) ?? 0) > MIN_CORRUPTION_INTERVAL_MS,
    act(call, recordInjection) {
      lastInjectedAt.set(call.path, Date.now());
      call.alter = (chunk, direction) => {
        if (direction !== targetDirection) return;
        chunk[Math.floor(random() * chunk.length)] ^= 1;
        call.alter = undefined;
        recordInjection();
      };
    },
  });
  const isPut = ({ method }) => method === 'PUT';
  // S3 has no checksum for listings: only TLS protects them.
  const isDownload = ({ query }) => query.get('x-id') === 'GetObject';
  return {
    'dropped connection': { weight: 12, ...createRequestFault(() => 'cut') },
    'lost reply': { weight: 12, ...createRequestFault(() => 'cut'), phase: 'reply' },
    'stalled connection': { weight: 8, ...createRequestFault(() => sleep(random() * 4000)) },
    'corrupt upload': { weight: 12, ...createBitFlip('sent', isPut) },
    'corrupt download': { weight: 12, ...createBitFlip('received', isDownload) },
    500: { weight: 12, ...createErrorResponse(500, 'InternalError') },
    SlowDown: { weight: 12, ...createErrorResponse(503, 'SlowDown') },
    'expired credentials': { weight: 0.6, ...createErrorResponse(400, 'ExpiredToken') },
    'full disk': { weight: 0.6, ...createErrorResponse(507, 'XMinioStorageFull', isPut) },
  };
}

function createProcessFaults(environment, random) {
  const pickWorkerIndex = () => Math.floor(random() * environment.workers.length);
  async function suspendWorker(worker) {
    worker.kill('SIGSTOP');
    await sleep(random() * 14_000);
    worker.kill('SIGCONT');
  }
  // On a busy machine, recovery can exceed the timeout of one start.
  const restartMaster = () =>
    waitUntil('the master', () => environment.hbase.restartMaster().then(() => true), 600_000);
  return {
    'worker killed': { weight: 1.5, run: async () => environment.replaceWorker(pickWorkerIndex()) },
    'worker suspended': { weight: 1.5, run: () => suspendWorker(environment.workers[pickWorkerIndex()]) },
    'Temporal restarted': { weight: 0.6, run: () => environment.temporal.restart() },
    'store restarted': { weight: 0.6, run: () => environment.minio.restart() },
    'master restarted': { weight: 0.4, run: restartMaster },
  };
}

/**
 * Schedules a fault every `requestInterval` requests: with a timer, a slow machine would get faults faster than it
 * recovers. Faults are drawn from `kinds` (default: all) in seeded order. A request fault waits for a matching request.
 */
export function createFaultInjector(environment, random, { requestInterval, kinds }) {
  const faults = Object.entries({ ...createRequestFaults(random), ...createProcessFaults(environment, random) })
    .map(([name, fault]) => ({ name, ...fault }))
    .filter(({ name }) => kinds?.includes(name) ?? true);
  const totalWeight = faults.reduce((sum, { weight }) => sum + weight, 0);
  const injectedCounts = {};
  const pendingFaults = [];
  const runningFaults = new Map();
  let requestCount: number | undefined;
  let abort: (error: Error) => void;

  function recordInjection(name) {
    injectedCounts[name] = (injectedCounts[name] ?? 0) + 1;
  }

  function scheduleFault() {
    let point = random() * totalWeight;
    const fault = faults.find(({ weight }) => {
      point -= weight;
      return point < 0;
    });
    const { name, run } = fault;
    if (run && !runningFaults.has(name)) {
      recordInjection(name);
      runningFaults.set(
        name,
        run()
          .catch(abort)
          .finally(() => runningFaults.delete(name)),
      );
    } else if (!run && !pendingFaults.includes(fault)) pendingFaults.push(fault);
  }

  return {
    injectedCounts,
    recordInjection,
    count: () => Object.values(injectedCounts).reduce((sum, count) => sum + count, 0),
    /** Returns the proxy's action for a call, in its `request` or `reply` phase. */
    intercept(call, phase) {
      if (requestCount === undefined) return undefined;
      if (phase === 'request' && ++requestCount % requestInterval === 0) scheduleFault();
      const index = pendingFaults.findIndex((fault) => fault.phase === phase && (fault.matches?.(call) ?? true));
      if (index < 0) return undefined;
      const [{ name, act }] = pendingFaults.splice(index, 1);
      return act(call, () => recordInjection(name));
    },
    async injectDuring(work) {
      requestCount = 0;
      try {
        // Fail fast if a restart fails, because runs would retry the server for an hour.
        return await new Promise((resolve, reject) => {
          abort = reject;
          work().then(resolve, reject);
        });
      } finally {
        requestCount = undefined;
        pendingFaults.length = 0;
        await Promise.all(runningFaults.values());
      }
    },
  };
}
