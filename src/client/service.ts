import { hash } from 'node:crypto';
import { hostname } from 'node:os';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { SnapferryError } from '../common/errors.ts';
import { EmbeddedServer, type Ports } from '../workers/embedded/embedded-server.ts';
import { StateDirectory } from '../workers/embedded/state-directory.ts';
import type { TemporalService } from './connection.ts';

export interface ServiceOptions extends Partial<Ports> {
  /** The embedded server's state. Defaults to `SNAPFERRY_HOME`, then to the user's state directory. */
  home?: string;
  /** Use the embedded server even where Temporal's settings name another. */
  embedded?: boolean;
  /** Receives informational messages and warnings. */
  onNotice?(text: string): void;
}

/** Temporal's standard settings, if they name a service. @internal */
export function loadFleetSettings(disableFile = false): TemporalService['settings'] | undefined {
  try {
    const { connectionOptions, namespace } = loadClientConnectConfig({ disableFile });
    return connectionOptions.address ? { connectionOptions, namespace: namespace ?? 'default' } : undefined;
  } catch (error) {
    // The SDK throws on a settings file that holds no profile.
    if (error instanceof TypeError && !disableFile) return loadFleetSettings(true);
    throw new SnapferryError(
      'usage',
      `Temporal's settings cannot be read: ${(error as Error).message}`,
      'Check the TEMPORAL_* variables and temporal.toml.',
    );
  }
}

/** `preload` runs in this thread while the embedded server starts. @internal */
export async function openService(options: ServiceOptions, preload?: () => Promise<unknown>): Promise<TemporalService> {
  const fleet = options.embedded ? undefined : loadFleetSettings();
  if (fleet)
    return (await import('./connection.ts')).connectToService(
      fleet,
      `namespace ${fleet.namespace} at ${fleet.connectionOptions.address}`,
    );

  const stateDirectory = new StateDirectory(options.home);
  const server = new EmbeddedServer(stateDirectory, { ...options, onNotice: options.onNotice ?? (() => {}) });
  try {
    await server.acquire(() => Promise.all([import('./connection.ts'), preload?.()]));
    const { connectToService, extendRetention } = await import('./connection.ts');
    // The gRPC client would send even a loopback connection to https_proxy.
    const channelArgs = { 'grpc.enable_http_proxy': 0 };
    const settings = { connectionOptions: { address: server.address, channelArgs }, namespace: 'default' };
    const owner = `home ${hash('sha1', `${hostname()}:${stateDirectory.directory}`).slice(0, 12)}`;
    const service = await connectToService(settings, owner, async () => [await stateDirectory.getPayloadKey()]);
    await extendRetention(service);
    return {
      ...service,
      embedded: { stateDirectory, server },
      close: () => service.close().finally(() => server.release()),
    };
  } catch (error) {
    await server.release();
    throw error;
  }
}
