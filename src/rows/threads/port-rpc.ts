import { inspect } from 'node:util';
import type { MessagePort } from 'node:worker_threads';
import { SnapferryError } from '../../common/errors.ts';

type SerializedError = Omit<SnapferryError, 'cause'> | { stack: string };
type Message = { id: number } & ({ method: string; args: unknown[] } | { value: unknown } | { error: SerializedError });

/**
 * Serves `local`'s methods on `port` and returns a proxy for the peer. Returned bytes and ArrayBuffer arguments are
 * transferred, not copied.
 */
export function connectPort<Remote extends object>(port: MessagePort, local: object): Remote {
  const pendingCalls = new Map<number, { resolve(value: unknown): void; reject(error: unknown): void }>();
  let callCount = 0;

  async function handleCall(id: number, method: string, args: unknown[]): Promise<void> {
    try {
      const value: unknown = await Reflect.get(local, method)(...args);
      port.postMessage({ id, value }, value instanceof Uint8Array ? [value.buffer as ArrayBuffer] : []);
    } catch (error) {
      const isExpected = error instanceof SnapferryError;
      port.postMessage({
        id,
        error: isExpected ? { ...error, message: error.message } : { stack: inspect(error) },
      });
    }
  }

  port.on('message', (message: Message) => {
    if ('method' in message) return void handleCall(message.id, message.method, message.args);
    const call = pendingCalls.get(message.id);
    pendingCalls.delete(message.id);
    if ('value' in message) return call?.resolve(message.value);
    const { error } = message;
    call?.reject(
      'stack' in error ? new Error(error.stack) : new SnapferryError(error.kind, error.message, error.hint, error),
    );
  });
  port.on('close', () => {
    for (const call of pendingCalls.values()) call.reject(new Error('A row worker thread exited during a task.'));
  });

  const createStub =
    (_: Remote, method: string) =>
    (...args: unknown[]) =>
      new Promise((resolve, reject) => {
        pendingCalls.set(++callCount, { resolve, reject });
        port.postMessage(
          { id: callCount, method, args },
          args.filter((arg) => arg instanceof ArrayBuffer),
        );
      });
  return new Proxy({} as Remote, { get: createStub });
}
