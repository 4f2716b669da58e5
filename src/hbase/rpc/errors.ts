import { type ErrorKind, SnapferryError } from '../../common/errors.ts';
import { quoteSensitive } from '../../common/redaction.ts';

/** A Java exception returned by a server. */
class RemoteError extends SnapferryError {
  /** The simple class name. */
  readonly exception: string;
  /** The server's own message. */
  readonly remoteMessage: string;

  constructor(exception: string, remoteMessage: string, ...rest: ConstructorParameters<typeof SnapferryError>) {
    super(...rest);
    this.exception = exception;
    this.remoteMessage = remoteMessage;
  }
}

/** Classified by class, because the `do_not_retry` flag is wrong in both directions. Other classes are `refused`. */
const KINDS: [ErrorKind, RegExp][] = [
  [
    'unavailable',
    new RegExp(
      `^(${[
        'ServerNotRunningYet|PleaseHold|MasterNotRunning|MasterStopped|RegionServerStopped|RegionServerAborted',
        'NotServingRegion|RegionMoved|RegionOpening|RegionOffline|WrongRegion|FailedServer|Connect|ConnectionClos\\w+',
        'RegionTooBusy|CallQueueTooBig|CallDropped|RpcThrottling|MultiActionResultTooLarge|RetryImmediately',
        'UnknownScanner|OutOfOrderScannerNext|ScannerReset|Lease|\\w*Timeout\\w*|Interrupted\\w*|RetriesExhausted',
        'NotAllMetaRegionsOnline|NoServerForRegion|ClosedChannel|NoRouteToHost',
        // HDFS errors that a server sees during a NameNode failover or a DataNode failure.
        'DamagedWAL|WALClosed|DroppedSnapshot|BlockMissing|SafeMode|Standby|Retriable',
      ].join('|')})(Exception)?$`,
    ),
  ],
  ['denied', /^(AccessDenied|AccessControl|Authorization|QuotaExceeded|SpaceLimiting|Sasl|GSS)Exception$/],
  ['usage', /^NoSuchColumnFamilyException$/],
  ['not-found', /^(TableNotFound|NamespaceNotFound|SnapshotDoesNotExist|UnknownSnapshot)Exception$/],
  ['exists', /^(TableExists|NamespaceExist|SnapshotExists)Exception$/],
  ['damaged', /^(CorruptHFile|CorruptedSnapshot|Checksum)Exception$/],
];

/** Without SnapshotProcedure, the master takes only one snapshot of a table at a time. */
const ANOTHER_SNAPSHOT = /because we are already running another snapshot/;

/** A starting master serves registry calls before their data is initialized. */
const STARTING = /because "this\.(cachedClusterId|activeMasterManager)" is null/;

const PERMISSION_HINT = "Grant the permission to the worker's user, or run the worker as another user.";

/** `text` is a message, or a stack trace that starts with one. */
export function createRemoteError(server: string, className: string, text: string): RemoteError {
  const exception = className.replace(/.*[.$]/, '');
  const message = (text.split(/\n\s+at /)[0] ?? '').replace(/^([\w.$]+(Exception|Error): )+/, '').slice(0, 1000);
  // Servers wrap HFile and file system exceptions in a generic IOException.
  const causes = [...text.matchAll(/^Caused by: (?:[\w.]+\()?[\w.]+\.(\w+)/gm)].map(([, cause]) => cause as string);
  const classes = /^(DoNotRetry|HBase)?IOException$/.test(exception) ? [exception, ...causes] : [exception];
  const byClass = KINDS.find(([, names]) => classes.some((name) => names.test(name)))?.[0];
  const kind = byClass ?? (ANOTHER_SNAPSHOT.test(message) || STARTING.test(message) ? 'unavailable' : 'refused');
  const hint = kind === 'denied' ? PERMISSION_HINT : undefined;
  return new RemoteError(
    exception,
    message,
    kind,
    `HBase at ${server} answered ${exception}: ${quoteSensitive(message.trim())}`,
    hint,
  );
}

export function isException(error: unknown, ...exceptions: string[]): error is RemoteError {
  return error instanceof RemoteError && exceptions.includes(error.exception);
}
