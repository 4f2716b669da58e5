import type { ScheduleDefinition } from './types.ts';

export interface ScheduleChange {
  name: string;
  kind: 'policy' | 'drill';
  action: 'create' | 'update' | 'delete' | 'keep';
  /** The changed settings of an update. */
  settings: { setting: string; from?: unknown; to?: unknown }[];
}

/** A schedule from another file is left unchanged, unless `file` now defines its name. */
export function diffSchedules(
  file: string,
  stored: Map<string, { definition?: ScheduleDefinition }>,
  desired: Map<string, ScheduleDefinition>,
): ScheduleChange[] {
  const changes = [...desired].map(([name, definition]): ScheduleChange => {
    const { kind } = definition.job.scheduled;
    const existing = stored.get(name);
    if (!existing) return { name, kind, action: 'create', settings: [] };
    const [from, to] = [flattenSettings(existing.definition), flattenSettings(definition)];
    const settings = [...new Set([...to.keys(), ...from.keys()])]
      .map((setting) => ({ setting, from: from.get(setting), to: to.get(setting) }))
      .filter((item) => JSON.stringify(item.from) !== JSON.stringify(item.to));
    return { name, kind, action: settings.length > 0 ? 'update' : 'keep', settings };
  });
  for (const [name, { definition }] of stored) {
    if (definition?.file === file && !desired.has(name))
      changes.push({ name, kind: definition.job.scheduled.kind, action: 'delete', settings: [] });
  }
  return changes;
}

function flattenSettings(definition: ScheduleDefinition | undefined): Map<string, unknown> {
  const { job: { scheduled, ...job } = {}, when, pace, ...rest } = definition ?? {};
  return new Map(flattenValue({ ...scheduled, ...job, ...when, ...pace, ...rest }, []));
}

function flattenValue(value: unknown, path: string[]): [string, unknown][] {
  if (value === undefined) return [];
  const isLeaf = typeof value !== 'object' || (Array.isArray(value) && value.every((item) => typeof item !== 'object'));
  if (isLeaf) return [[path.join('.'), value]];
  return Object.entries(value ?? {}).flatMap(([key, inner]) => flattenValue(inner, [...path, key]));
}
