import { randomBytes, scryptSync } from 'node:crypto';
import { type Client, ScheduleAlreadyRunning, ScheduleNotFoundError } from '@temporalio/client';
import { SnapferryError } from '../common/errors.ts';

/** A schedule that never fires is the only record in a namespace that does not expire and needs no administrator. */
const KEY_SCHEDULE_ID = 'snapferry.payload-key';
const MIN_KEY_LENGTH = 16;

interface KeyRecord {
  /** Used until SNAPFERRY_PAYLOAD_KEY is set, and afterwards to read older payloads. */
  defaultKey: string;
  /** Of SNAPFERRY_PAYLOAD_KEY, once a process has used one. */
  fingerprint?: string;
}

/** Returns the secrets that encrypt a fleet's payloads, the current one first. */
export async function getFleetSecrets(client: Client): Promise<Buffer[]> {
  const ownKey = process.env.SNAPFERRY_PAYLOAD_KEY?.trim();
  if (ownKey && ownKey.length < MIN_KEY_LENGTH)
    throw new SnapferryError(
      'usage',
      `SNAPFERRY_PAYLOAD_KEY has ${ownKey.length} characters, and needs at least ${MIN_KEY_LENGTH}.`,
      'Generate one with: openssl rand -base64 32',
    );
  const record = await readOrCreateRecord(client);
  const defaultKey = Buffer.from(record.defaultKey, 'base64');
  const fingerprint = ownKey ? scryptSync(ownKey, defaultKey, 16).toString('hex') : undefined;
  if (record.fingerprint && record.fingerprint !== fingerprint)
    throw new SnapferryError(
      'denied',
      `SNAPFERRY_PAYLOAD_KEY ${ownKey ? 'differs from the key' : 'is not set, but there is a key'} that namespace ${client.options.namespace} uses.`,
      'Set the same value for every command and worker of the fleet.',
    );
  if (!ownKey) return [defaultKey];
  if (!record.fingerprint)
    await client.schedule.getHandle(KEY_SCHEDULE_ID).update((schedule) => ({
      ...schedule,
      action: { ...schedule.action, args: [{ ...record, fingerprint }] },
    }));
  return [Buffer.from(ownKey), defaultKey];
}

async function readOrCreateRecord(client: Client): Promise<KeyRecord> {
  try {
    return (await client.schedule.getHandle(KEY_SCHEDULE_ID).describe()).action.args?.[0] as KeyRecord;
  } catch (error) {
    if (!(error instanceof ScheduleNotFoundError)) throw error;
  }
  const record = { defaultKey: randomBytes(32).toString('base64') };
  try {
    await client.schedule.create({
      scheduleId: KEY_SCHEDULE_ID,
      spec: {},
      action: { type: 'startWorkflow', workflowType: 'none', taskQueue: 'none', args: [record] },
      state: { paused: true, note: 'Do not delete: snapferry needs it to decrypt open runs and schedules.' },
    });
    return record;
  } catch (error) {
    if (error instanceof ScheduleAlreadyRunning) return readOrCreateRecord(client);
    throw error;
  }
}
