import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { SnapferryError } from '../common/errors.ts';
import type { ScheduleDefinition } from '../operations/schedule/types.ts';
import { checkOwner, findConfig } from './find.ts';
import { type NamedCluster, NamedLocations, type NamedRoot } from './named-locations.ts';
import { buildDefinitions } from './schedule-definitions.ts';
import { configSchema, listKnownKeys } from './schema.ts';
import { YamlFile } from './yaml-file.ts';

export type { NamedCluster, NamedRoot };

export interface Config {
  /** An absolute path. */
  file: string;
  timeZone?: string;
  roots: Map<string, NamedRoot>;
  clusters: Map<string, NamedCluster>;
  /** Policies and drills. */
  schedules: ScheduleDefinition[];
}

/** Reads and validates snapferry.yaml. The thrown error lists every problem with its line number. */
export function loadConfig(path?: string): Config {
  const file = path === undefined ? findConfig() : resolve(path);
  if (!file)
    throw new SnapferryError('usage', 'No snapferry.yaml was found.', 'Specify its path, or set SNAPFERRY_CONFIG.');
  const yaml = new YamlFile(file, readText(file));
  if (path === undefined) checkOwner(file);
  const content = yaml.parse(configSchema, listKnownKeys);
  const locations = new NamedLocations(file, yaml, content);
  const schedules = buildDefinitions({ file, yaml, content, locations });
  yaml.throwIfErrors();
  return { file, timeZone: content.timeZone, roots: locations.roots, clusters: locations.clusters, schedules };
}

function readText(file: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    if (error instanceof TypeError)
      throw new SnapferryError('usage', `${file} is not UTF-8 text.`, 'Save it as UTF-8.');
    throw new SnapferryError('usage', `Cannot read ${file}: ${(error as Error).message}`);
  }
}
