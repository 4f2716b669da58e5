// Writes the CLI reference.
import { writeFileSync } from 'node:fs';
import { renderCliReference } from './cli-reference.ts';

writeFileSync('docs/cli.md', renderCliReference());
