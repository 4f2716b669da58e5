import { hostname, userInfo } from 'node:os';

/** Returns `user@host` of this process, and the user behind `sudo` if there is one. */
export function describeOperator(): string {
  const { SUDO_USER: sudoUser } = process.env;
  return `${getUserName()}@${hostname()}${sudoUser ? ` (sudo by ${sudoUser})` : ''}`;
}

function getUserName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container's uid may have no passwd entry.
    return `uid-${process.getuid?.()}`;
  }
}
