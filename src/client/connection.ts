import { Client, Connection } from '@temporalio/client';
import type { DataConverter, PayloadCodec } from '@temporalio/common';
import { msToTs } from '@temporalio/common/time';
import type { ClientConnectConfig } from '@temporalio/envconfig';
import { SnapferryError } from '../common/errors.ts';
import type { EmbeddedServer } from '../workers/embedded/embedded-server.ts';
import type { StateDirectory } from '../workers/embedded/state-directory.ts';
import { createEncryptionCodec } from '../workers/payload-encryption.ts';
import { getFleetSecrets } from './fleet-keys.ts';

const RETENTION_DAYS = 400;
const DAY_SECONDS = 86_400;

export async function getRetentionDays({ connection, settings: { namespace } }: TemporalService): Promise<number> {
  const { config } = await connection.workflowService.describeNamespace({ namespace });
  return Number(config?.workflowExecutionRetentionTtl?.seconds ?? 0) / DAY_SECONDS;
}

/** `getSecrets` returns the keys that encrypt payloads. By default they are a fleet's. */
export async function connectToService(
  settings: TemporalService['settings'],
  owner: string,
  getSecrets?: () => Promise<Buffer[]>,
): Promise<TemporalService> {
  const connection = await Connection.connect(settings.connectionOptions).catch((error: Error) => {
    const cause =
      (error.cause as { details?: string } | undefined)?.details ??
      (error as { details?: string }).details ??
      error.message;
    throw new SnapferryError(
      'unavailable',
      `Cannot reach Temporal at ${settings.connectionOptions.address}: ${cause}`,
      'Check TEMPORAL_ADDRESS and its TLS and API key settings. Without them, snapferry runs a server of its own.',
    );
  });
  const { namespace } = settings;
  const encryption = createEncryptionCodec(
    getSecrets ?? (() => getFleetSecrets(new Client({ connection, namespace }))),
  );
  return {
    settings,
    connection,
    owner,
    encryption,
    createClient: (dataConverter = { payloadCodecs: [encryption] }) =>
      new Client({ connection, namespace, dataConverter }),
    close: () => connection.close(),
  };
}

/** Temporal's own default is one day. */
export async function extendRetention(service: TemporalService): Promise<void> {
  if ((await getRetentionDays(service)) > 1) return;
  const config = { workflowExecutionRetentionTtl: msToTs(RETENTION_DAYS * DAY_SECONDS * 1000) };
  await service.connection.workflowService.updateNamespace({ namespace: service.settings.namespace, config });
}

/** The Temporal service that runs our workflows. @internal */
export interface TemporalService {
  settings: ClientConnectConfig & { namespace: string };
  connection: Connection;
  /** Identifies this service in leases. */
  owner: string;
  embedded?: { stateDirectory: StateDirectory; server: EmbeddedServer };
  encryption: PayloadCodec;
  createClient(dataConverter?: DataConverter): Client;
  close(): Promise<void>;
}
