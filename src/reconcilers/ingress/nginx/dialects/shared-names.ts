import * as z from 'zod';
import { sets, setsIn, type Table } from './table.ts';
import { template } from './template.ts';
import * as value from './values.ts';

/** The names that mean the same in both dialects, as annotations and as ConfigMap keys. */
export const SHARED = {
  'proxy-connect-timeout': sets(
    'connectTimeout',
    value.time,
    'How long to wait for one endpoint to connect.',
  ),
  'proxy-read-timeout': sets('readTimeout', value.time, 'How long the backend may be silent.'),
  'proxy-send-timeout': sets('sendTimeout', value.time, 'How long the backend may take nothing in.'),
  'proxy-next-upstream': sets(
    'retryOn',
    value.retryConditions,
    'When to try another endpoint, such as `error timeout http_503`.',
  ),
  'proxy-next-upstream-timeout': sets(
    'retryTimeout',
    value.timeOrZero,
    'How long to go on trying others. `0` is no limit.',
  ),
  'proxy-next-upstream-tries': sets('tries', value.count, 'How many endpoints to try. `0` is no limit.'),
  'client-body-buffer-size': sets(
    'bodyBufferSize',
    value.bodyBufferSize,
    'How much of a request body is kept in memory, up to `16m`.',
  ),
  'proxy-buffering': sets(
    'buffersResponse',
    value.boolean,
    'Whether a response is read ahead of the client.',
  ),
  'proxy-buffer-size': sets('bufferSize', value.bufferSize, "The room for a response's headers, up to `1m`."),
  'proxy-busy-buffers-size': sets(
    'busyBuffersSize',
    value.size,
    'How much of the buffers may be on its way to the client.',
  ),
  'proxy-max-temp-file-size': sets(
    'maxTempFileSize',
    value.size,
    'How much of a response may wait in a file.',
  ),
  'ssl-redirect': sets('sslRedirect', value.boolean, 'Whether plain HTTP is redirected, on a host with TLS.'),
} satisfies Table;

/** The annotations that mean the same in both dialects. */
export const SHARED_ANNOTATIONS = {
  ...SHARED,
  'app-root': sets(
    'appRoot',
    template().refine((text) => /^\/\S*$/.test(text), 'must be a path'),
    'Redirects `/` to this path.',
  ),
  'proxy-redirect-from': setsIn(
    'redirectRewrite',
    'from',
    value
      .textOrExpression(template())
      .transform((from) => (z.enum(['off', 'default']).safeParse(from).success ? undefined : from)),
    "What to replace in a backend's `Location` header: text, or an expression after `~`.",
  ),
  'proxy-redirect-to': setsIn(
    'redirectRewrite',
    'to',
    template('replacement').transform((to) => (to === 'off' ? undefined : to)),
    'What to put in its place.',
  ),
  'ssl-ciphers': sets('ciphers', value.ciphers, "The host's ciphers for TLS 1.2."),
  'ssl-prefer-server-ciphers': sets(
    'prefersServerCiphers',
    value.boolean,
    "Whether their order wins over the client's.",
  ),
} satisfies Table;
