import { SnapferryError } from '../common/errors.ts';
import { EMBEDDED_HEARTBEAT_SECONDS, FLEET_HEARTBEAT_SECONDS } from '../temporal/protocol.ts';

const MAX_HEARTBEAT_SECONDS = 60;

export function getHeartbeatSeconds(isEmbedded: boolean): number {
  const text = process.env.SNAPFERRY_HEARTBEAT_SECONDS;
  if (!text) return isEmbedded ? EMBEDDED_HEARTBEAT_SECONDS : FLEET_HEARTBEAT_SECONDS;
  const seconds = Number(text);
  if (seconds >= 1 && seconds <= MAX_HEARTBEAT_SECONDS) return seconds;
  throw new SnapferryError(
    'usage',
    `SNAPFERRY_HEARTBEAT_SECONDS is ${text}, but must be a number from 1 to ${MAX_HEARTBEAT_SECONDS}.`,
  );
}
