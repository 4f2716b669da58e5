import { Option } from 'commander';

export const METRICS_FLAG = ['--metrics <host:port>', 'serve Prometheus metrics on this address, at /metrics'] as const;

export function createLogLevelOption(): Option {
  return new Option('--log-level <level>', 'minimum level of the JSON log lines on stderr')
    .choices(['debug', 'info', 'warn', 'error'])
    .default('info');
}
