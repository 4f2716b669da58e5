import {
  GetObjectLegalHoldCommand,
  GetObjectLockConfigurationCommand,
  GetObjectRetentionCommand,
  PutObjectRetentionCommand,
} from '@aws-sdk/client-s3';
import { hasKind, ignoreErrorKinds } from '../../common/errors.ts';
import type { Lock, Locks } from '../store.ts';
import { getHttpStatus } from './errors.ts';
import type { ObjectClient } from './object-client.ts';

/** Ignores the errors that mean that a bucket or object has no lock, or that the server lacks Object Lock. */
function ignoreMissingLock(error: unknown): undefined {
  const isUnset = [400, 404, 405, 501].includes(getHttpStatus(error) ?? 0);
  if (!isUnset || !/Lock|LegalHold|InvalidRequest|NotImplemented|MethodNotAllowed/.test((error as Error).name))
    throw error;
}

/** S3 Object Lock, on the current version of each object. */
export function createObjectLocks(objects: ObjectClient): Locks {
  let mayReadLocks = false;

  const getRetention = (path: string) =>
    objects.send('read the lock of', path, (client, object, options) =>
      client.send(new GetObjectRetentionCommand(object), options).catch(ignoreMissingLock),
    );

  const putRetention = (path: string, { mode, until }: Lock, BypassGovernanceRetention?: true) => {
    const input = { Retention: { Mode: mode, RetainUntilDate: new Date(until) }, BypassGovernanceRetention };
    return objects.sendCommand('lock', path, PutObjectRetentionCommand, input);
  };

  async function describeLock(path: string): Promise<string | undefined> {
    // HEAD silently omits locks that the credentials may not read. These two requests fail instead.
    if (!mayReadLocks) {
      await getRetention(path);
      await objects.send('read the legal hold of', path, (client, object, options) =>
        client.send(new GetObjectLegalHoldCommand(object), options).catch(ignoreMissingLock),
      );
      mayReadLocks = true;
    }
    const { ObjectLockLegalHoldStatus: legalHold, ObjectLockRetainUntilDate: until } = await objects.head(path);
    if (legalHold === 'ON') return 'under a legal hold';
    return until && until.getTime() > Date.now() ? `locked until ${until.toISOString()}` : undefined;
  }

  return {
    async areEnabled() {
      const response = await objects.send('read the Object Lock configuration of', '', (client, { Bucket }, options) =>
        client.send(new GetObjectLockConfigurationCommand({ Bucket }), options).catch(ignoreMissingLock),
      );
      return response?.ObjectLockConfiguration?.ObjectLockEnabled === 'Enabled';
    },

    describe: (path) => ignoreErrorKinds(describeLock(path), 'not-found'),

    async extend(path, lock) {
      try {
        await putRetention(path, lock);
      } catch (error) {
        // The server rejects a shorter lock or a changed mode, so request the stronger of each.
        const { Mode, RetainUntilDate } = (hasKind(error, 'denied') && (await getRetention(path))?.Retention) || {};
        if (!Mode || !RetainUntilDate) throw error;
        const current = { mode: Mode, until: RetainUntilDate.toISOString() };
        const mode = current.mode === 'COMPLIANCE' ? current.mode : lock.mode;
        const until = Date.parse(current.until) > Date.parse(lock.until) ? current.until : lock.until;
        if (mode !== current.mode) await putRetention(path, { mode, until }, true);
        else if (until !== current.until) await putRetention(path, { mode, until });
      }
    },
  };
}
