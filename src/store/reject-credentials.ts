import { SnapferryError } from '../common/errors.ts';

export function rejectCredentialsInUrl(authority: string, rest: string): void {
  // A secret key may contain a slash, which moves the @ into the path.
  const hasUser =
    authority.includes('@') || (/:\d*[^\d\]]/.test(authority.replace(/^\[.*\]/, '')) && rest.includes('@'));
  if (hasUser || /[?&][^=/]*(key|secret|token|signature|credential|password|delegation)[^=/]*=/i.test(rest)) {
    throw new SnapferryError(
      'usage',
      'A URL holds credentials, which would end up in the history of the run.',
      'Remove them. For S3, set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a profile.',
    );
  }
}
