import type { Logger } from '../../client/index.ts';

/** Writes one JSON object per line to stderr. */
export async function createJsonLogger(level: string): Promise<Logger> {
  const { default: pino } = await import('pino');
  const logger = pino(
    {
      level,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      serializers: { error: pino.stdSerializers.err },
    },
    process.stderr,
  );
  const createLogMethod =
    (name: 'trace' | 'debug' | 'info' | 'warn' | 'error') =>
    (message: string, { taskToken: _, ...fields }: Record<string, unknown> = {}): void =>
      logger[isRoutineSdkLine(name, fields) ? 'debug' : name](fields, '%s', message);
  const levels = {
    trace: createLogMethod('trace'),
    debug: createLogMethod('debug'),
    info: createLogMethod('info'),
    warn: createLogMethod('warn'),
    error: createLogMethod('error'),
  };
  return {
    ...levels,
    log: (name, message, fields) => levels[name.toLowerCase() as keyof typeof levels](message, fields),
  };
}

/** The SDK logs five state changes for each worker, and repeats a run's failure with its stack trace. */
function isRoutineSdkLine(
  level: string,
  { sdkComponent, workflowType, activityType }: Record<string, unknown>,
): boolean {
  const isAboutWorkflow = workflowType !== undefined && activityType === undefined;
  return sdkComponent === 'worker' && (level === 'info' || (level === 'warn' && isAboutWorkflow));
}
