import type { Options } from '../model/options.ts';

/** The time that NGINX takes to load a location grows with the square of its headers. */
export const MAX_HEADERS = 100;

export interface Completed<T extends Options> {
  readonly options: T;
  /** A guard that cannot work as written. */
  readonly errors: readonly string[];
  readonly notes: readonly string[];
}

/** Drops each group that nothing turns on, and finds the guards that lack a part. */
export function completed<T extends Options>(read: T): Completed<T> {
  const { basicAuth, auth, clientCertificate, backendTls, rateLimit, response, redirectRewrite, canary } =
    read;
  const usesTls = ['https', 'grpcs', 'auto'].includes(read.protocol ?? '') || !!read.tlsServices?.length;
  const asksForCertificate =
    clientCertificate?.mode !== 'off' && (clientCertificate?.mode ?? clientCertificate?.subject);
  const headers = [read, read.host ?? {}].flatMap((each) => [
    each.requestHeaders,
    each.responseHeaders,
    each.hiddenHeaders,
    each.passedHeaders,
  ]);
  const errors = [
    [...headers, auth?.requestHeaders].some((all = []) => all.length > MAX_HEADERS) &&
      `At most ${MAX_HEADERS} headers can be set, and as many hidden`,
    basicAuth?.hidesCredentials && !basicAuth.secret && 'auth-type needs auth-secret',
    asksForCertificate &&
      !clientCertificate?.secret &&
      'A check of client certificates needs auth-tls-secret',
    clientCertificate?.subject &&
      ['off', 'optional_no_ca'].includes(clientCertificate.mode ?? '') &&
      'auth-tls-match-cn needs a certificate that is verified: set auth-tls-verify-client to on',
    backendTls?.verifies &&
      !(backendTls.secret ?? backendTls.caSecret) &&
      'proxy-ssl-verify needs proxy-ssl-secret, with a ca.crt',
    backendTls?.verifies &&
      !usesTls &&
      'A backend can only be verified over TLS: set backend-protocol to HTTPS, or ssl-services',
    read.allow &&
      read.accessRules?.some(({ action }) => action === 'allow') &&
      'A list of allowed addresses and a snippet with allow disagree: keep one of them',
  ];

  const isOn = {
    basicAuth: basicAuth?.secret,
    auth: auth?.url,
    clientCertificate: clientCertificate?.secret && clientCertificate.mode !== 'off',
    cors: read.cors?.isOn,
    affinity: read.affinity?.isOn,
    canary: canary?.isOn,
    mirror: read.mirror?.url,
    rateLimit: rateLimit?.perSecond || rateLimit?.perMinute || rateLimit?.connections,
    response:
      response?.text !== undefined ||
      (response?.status && ![301, 302, 303, 307, 308].includes(response.status)),
    redirectRewrite: redirectRewrite?.from && redirectRewrite.to !== undefined,
  };
  const notes = [
    auth?.signIn && !auth.url && 'auth-signin has no effect without auth-url, so nobody is asked to sign in',
    redirectRewrite?.from &&
      !isOn.redirectRewrite &&
      'proxy-redirect-from has no effect without proxy-redirect-to',
    canary &&
      canary.isOn === undefined &&
      (canary.weight ?? canary.header ?? canary.cookie) &&
      'It is no canary without canary: "true"',
  ];
  const options: Options = { ...read };
  for (const [group, isUsed] of Object.entries(isOn)) if (!isUsed) delete options[group as keyof typeof isOn];
  const withStatus = options.response && {
    response: { status: response?.isTemporary ? 302 : 301, ...response },
  };
  const texts = (all: unknown[]): string[] =>
    all.filter((each): each is string => typeof each === 'string' && !!each);
  return { options: { ...options, ...withStatus } as T, errors: texts(errors), notes: texts(notes) };
}
