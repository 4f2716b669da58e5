// Installs the dependencies unless they are up to date, so that one command is enough in a fresh clone.
import { execFileSync } from 'node:child_process';
import { statSync } from 'node:fs';

const getModifiedTime = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (getModifiedTime('package-lock.json') > getModifiedTime('node_modules/.package-lock.json')) {
  execFileSync('npm', ['ci', '--include=dev', '--ignore-scripts'], { stdio: 'inherit' });
}
