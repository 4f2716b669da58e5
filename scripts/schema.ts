// Writes the JSON Schema of snapferry.yaml.
import { writeFileSync } from 'node:fs';
import { buildJsonSchema } from '../src/config/schema.ts';

writeFileSync('snapferry.schema.json', `${JSON.stringify(buildJsonSchema(), null, 2)}\n`);
