import { inject } from 'vitest';

const servers = new Map();

/** Waits until the named shared servers are running. Call it at the top of a test file. */
export async function requireServers(...names) {
  await Promise.all(
    names.map(async (name) => {
      if (!inject('allowedServers').includes(name))
        throw new Error(`This test project may not use the ${name} server. Move the test to one that may.`);
      const response = await fetch(`${inject('brokerUrl')}/${name}`);
      if (!response.ok) throw new Error(`Cannot start ${name}: ${await response.text()}`);
      servers.set(name, await response.json());
    }),
  );
}

export function getServer(name) {
  if (!servers.has(name)) throw new Error(`Call requireServers('${name}') before using that server.`);
  return servers.get(name);
}
