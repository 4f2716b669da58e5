import { SnapferryError } from '../../common/errors.ts';
import {
  createWarningResult,
  DiagnosticRunner,
  type DoctorStep,
  type StepResult,
} from '../../operations/doctor/diagnostic-runner.ts';
import type { TemporalService } from '../connection.ts';
import { openService, type ServiceOptions } from '../service.ts';
import { listPollers, resolveTaskQueue } from '../task-queues.ts';

const MIN_RETENTION_DAYS = 30;

export async function diagnoseTemporal(options: ServiceOptions & { taskQueue?: string }): Promise<DoctorStep[]> {
  const runner = new DiagnosticRunner();
  let service: TemporalService | undefined;
  await runner.runStep('connect', async () => {
    service = await openService(options);
    const { embedded, settings } = service;
    return embedded
      ? `the embedded server, in ${embedded.stateDirectory.directory}`
      : `${settings.connectionOptions.address}`;
  });
  await runner.runStep('histories', () => checkRetention(service as TemporalService));
  await runner.runStep('worker', () => checkWorkers(service as TemporalService, options.taskQueue));
  if (service && !service.embedded)
    await runner.runStep('payload key', () => checkPayloadKey(service as TemporalService));
  await service?.close();
  return runner.steps;
}

async function checkRetention(service: TemporalService): Promise<StepResult> {
  const { namespace } = service.settings;
  const { getRetentionDays } = await import('../connection.ts');
  const days = await getRetentionDays(service).catch((error: Error) => {
    const hint = 'Check TEMPORAL_NAMESPACE, and that the credentials may use it.';
    throw new SnapferryError('denied', `Cannot look up namespace ${namespace}: ${error.message}`, hint);
  });
  const detail = `namespace ${namespace} keeps them for ${Number(days.toFixed(2))} ${days === 1 ? 'day' : 'days'}`;
  if (days >= MIN_RETENTION_DAYS) return detail;
  return createWarningResult(
    detail,
    `To keep them longer: temporal operator namespace update --namespace ${namespace} --retention ${MIN_RETENTION_DAYS}d`,
  );
}

async function checkWorkers(service: TemporalService, taskQueue?: string): Promise<StepResult> {
  if (service.embedded) {
    await import('../../workers/worker.ts');
    return 'each command runs its own worker, whose code loads on this host';
  }
  const name = resolveTaskQueue(taskQueue);
  const workers = await listPollers(service, name);
  if (workers.length > 0) return `task queue ${name} was recently polled by ${workers.join(', ')}`;
  throw new SnapferryError(
    'unavailable',
    `No worker serves the task queue ${name}.`,
    `Start one: snapferry worker --task-queue ${name}`,
  );
}

async function checkPayloadKey(service: TemporalService): Promise<StepResult> {
  const secrets = await (await import('../fleet-keys.ts')).getFleetSecrets(service.createClient({}));
  if (secrets.length > 1) return 'SNAPFERRY_PAYLOAD_KEY is the key that this namespace uses';
  return createWarningResult(
    'the key that encrypts row keys and webhooks is stored in the namespace',
    "To keep it from the namespace's readers, set SNAPFERRY_PAYLOAD_KEY for every command and worker.",
  );
}
