import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { catchError, defer, distinctUntilChanged, EMPTY, exhaustMap, timer, type Observable } from 'rxjs';
import { asError } from '../errors.ts';
import { firstOccurrence } from '../log.ts';
import type { Serving } from './keep-certificate.ts';

const POLL_MS = 2000;

/** Follows `tls.crt` and `tls.key` in a folder. Files that cannot be used leave the last good pair in use. */
export function mountedCertificate(folder: string, log: Logger): Observable<Serving> {
  const isNew = firstOccurrence();
  async function load(): Promise<Serving> {
    const [cert = '', key = ''] = await Promise.all(
      ['tls.crt', 'tls.key'].map((name) => readFile(join(folder, name), 'utf8')),
    );
    if (!new X509Certificate(cert).checkPrivateKey(createPrivateKey(key)))
      throw new Error('the key is not that of the certificate');
    return { cert, key, isTrusted: true };
  }
  const warn = (error: unknown): Observable<never> => {
    const { message } = asError(error);
    if (isNew(message)) log.warn('cannot use the webhook certificate in %s: %s', folder, message);
    return EMPTY;
  };
  return timer(0, POLL_MS).pipe(
    exhaustMap(() => defer(load).pipe(catchError(warn))),
    distinctUntilChanged((a, b) => a.cert === b.cert),
  );
}
