import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtempDisposable, rename, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import which from 'which';
import { SnapferryError } from '../../common/errors.ts';
import { USER_CACHE } from './state-directory.ts';

const run = promisify(execFile);
const RELEASES_URL = 'https://temporal.download/cli/default';

/** Finds Temporal's CLI, which includes the server, and installs it for this user if there is none. */
export async function findTemporalBinary(onNotice: (text: string) => void): Promise<string> {
  const given = process.env.SNAPFERRY_TEMPORAL_BIN;
  const found = await which(given || 'temporal', { nothrow: true });
  if (found) return found;
  if (given)
    throw new SnapferryError(
      'usage',
      `SNAPFERRY_TEMPORAL_BIN is ${given}, which is not a program.`,
      'Correct it, or unset it.',
    );

  const cached = join(USER_CACHE, 'temporal');
  if (existsSync(cached)) return cached;
  onNotice(`Installing Temporal into ${USER_CACHE}. This happens once.`);
  await mkdir(dirname(cached), { recursive: true });
  await using directory = await mkdtempDisposable(`${cached}-`);
  const scratch = directory.path;
  try {
    const micromamba = await which('micromamba', { nothrow: true });
    await rename(
      await (micromamba ? installFromCondaForge(micromamba, scratch) : downloadTemporal(RELEASES_URL, scratch)),
      cached,
    );
    return cached;
  } catch (error) {
    throw new SnapferryError(
      'denied',
      `Cannot install Temporal: ${(error as Error).message.trim()}.`,
      "Install Temporal's CLI yourself, and put it on PATH or name it in SNAPFERRY_TEMPORAL_BIN.",
    );
  }
}

async function installFromCondaForge(micromamba: string, directory: string): Promise<string> {
  await run(micromamba, [
    'create',
    '--yes',
    '--quiet',
    '--prefix',
    join(directory, 'env'),
    '--channel',
    'conda-forge',
    'temporalio-cli',
  ]);
  return join(directory, 'env/bin/temporal');
}

/** Downloads the archive of this platform as Temporal's SDK does, and unpacks the program from it. */
export async function downloadTemporal(releases: string, directory: string): Promise<string> {
  const get = async (url: string): Promise<Response> => {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`${url} answered ${response.status}`);
    return response;
  };
  const platform = {
    platform: process.platform,
    arch: process.arch === 'x64' ? 'amd64' : process.arch,
    format: 'tar.gz',
  };
  const query = new URLSearchParams({ ...platform, 'sdk-name': 'sdk-typescript', 'sdk-version': '1.28.0' });
  const { archiveUrl, fileToExtract } = (await (await get(`${releases}?${query}`)).json()) as {
    archiveUrl: string;
    fileToExtract: string;
  };
  const archive = join(directory, 'archive.tar.gz');
  await writeFile(archive, (await get(archiveUrl)).body ?? '');
  await run('tar', ['-xzf', archive, '-C', directory, '--', fileToExtract]);
  return join(directory, fileToExtract);
}
