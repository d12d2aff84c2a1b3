import { InputError, parse, textValue } from '../../../../streams/index.ts';
import type { Header, Options, Rewrite, RouteOptions } from '../model/options.ts';
import { isAbsolute } from '../model/variables.ts';
import { Patches, type Source } from './table.ts';
import { template } from './template.ts';
import * as value from './values.ts';

// A snippet is parsed into the model, and none of its text is pasted into the configuration.

const MAX_DIRECTIVES = 1000;
const TOKEN = /\s+|#.*|[;{}]|"(?:\\[^]|[^"\\])*"|'(?:\\[^]|[^'\\])*'|(?!["'])(?:\\[^]|\$\{|[^\s;{\\])+|[^]/g;
const ESCAPES: Readonly<Record<string, string>> = { n: '\n', t: '\t', r: '\r' };

interface Directive {
  readonly arity: readonly [min: number, max: number];
  readonly read: (words: [string, ...string[]], source: Source) => Options;
}

const TEXT = template();
const BODY = template('body');

const one = <Field extends keyof Options>(field: Field, schema: value.Value<Options[Field]>): Directive => ({
  arity: [1, 1],
  read: ([text]) => ({ [field]: parse(schema, text) }),
});

const eachWord = (read: (word: string, source: Source) => Options): Directive => ({
  arity: [1, 100],
  read(words, source) {
    const patches = new Patches();
    for (const word of words) patches.add('', read(word, source));
    return patches.result;
  },
});

const header = (name: string, text: string): Header => ({
  name: parse(value.settableHeader, name),
  value: parse(TEXT, text),
});

/** `Name: value`, as headers-more takes it. */
function headerIn(word: string): Header {
  if (word.startsWith('-')) throw new InputError(`the option ${word.slice(0, 20)} is not supported`);
  const [name = '', ...rest] = word.split(':');
  return header(name, rest.join(':').trim());
}

function replacing({ name, value: text }: Header, { note }: Source): Options {
  if (name.toLowerCase() === 'server') {
    note('the Server header stays "nginx", with no version');
    return {};
  }
  return { hiddenHeaders: [name], responseHeaders: text ? [{ name, value: text, always: true }] : [] };
}

function requestHeader(name: string, text: string): Options {
  // The usual lines for WebSockets. Weir sets both itself, and lets no request upgrade to h2c.
  if (/^upgrade$/i.test(name)) return text ? { upgrades: 'any' } : {};
  if (/^(connection|content-length)$/i.test(name) && !/^\d|\$(?!(http_)?conn)/i.test(text)) return {};
  return { requestHeaders: [header(name, text)] };
}

const access = (action: 'allow' | 'deny'): Directive => ({
  arity: [1, 1],
  read: ([range]) => ({
    accessRules: [{ action, range: range === 'all' ? range : parse(value.range, range) }],
  }),
});

export function responseIn([first, text]: readonly [string, ...string[]]): RouteOptions['response'] {
  if (!/^\d+$/.test(first) && text === undefined)
    return { status: 302, text: parse(value.location(), first) };
  const status = parse(textValue.integer(200, 599), first);
  // These carry no response, or are NGINX's own.
  if (status >= 494 && status <= 499) throw new InputError(`the status ${status} is not supported`);
  const isRedirect = value.redirectStatus.safeParse(first).success;
  return { status, text: text === undefined ? text : parse(isRedirect ? TEXT : BODY, text) };
}

function rewriteIn([from, written = '', flag]: readonly [string, ...string[]]): Rewrite {
  const to = parse(value.rewriteTarget, written);
  const chosen = flag && parse(textValue.choice(['last', 'break', 'redirect', 'permanent']), flag);
  const isRedirect = isAbsolute(to) && chosen !== 'permanent';
  return { from: parse(value.expression, from), to, flag: isRedirect ? 'redirect' : chosen || undefined };
}

const REQUEST_HEADER: Directive = { arity: [2, 2], read: ([name, text = '']) => requestHeader(name, text) };

export const DIRECTIVES: Readonly<Record<string, Directive>> = {
  add_header: {
    arity: [2, 3],
    read: ([name, text = '', flag]) => ({
      responseHeaders: [
        { ...header(name, text), always: !!flag && !!parse(textValue.choice(['always']), flag) },
      ],
    }),
  },
  more_set_headers: eachWord((word, source) => replacing(headerIn(word), source)),
  more_clear_headers: eachWord((word, source) => replacing({ ...headerIn(word), value: '' }, source)),
  proxy_hide_header: {
    arity: [1, 1],
    read: ([name]) => ({ hiddenHeaders: [parse(value.headerName, name)] }),
  },
  proxy_pass_header: {
    arity: [1, 1],
    read: ([name]) => ({ passedHeaders: [parse(value.headerName, name)] }),
  },
  proxy_set_header: REQUEST_HEADER,
  grpc_set_header: REQUEST_HEADER,
  more_set_input_headers: eachWord((word) => ({ requestHeaders: [headerIn(word)] })),
  more_clear_input_headers: eachWord((word) => ({ requestHeaders: [{ ...headerIn(word), value: '' }] })),
  return: { arity: [1, 2], read: (words) => ({ response: responseIn(words) }) },
  rewrite: { arity: [2, 3], read: (words) => ({ rewrites: [rewriteIn(words)] }) },
  allow: access('allow'),
  deny: access('deny'),
  satisfy: one('satisfy', textValue.choice(['all', 'any'])),
  server_tokens: one('showsVersion', value.boolean),
  client_max_body_size: one('maxBodySize', value.size),
  client_body_buffer_size: one('bodyBufferSize', value.bodyBufferSize),
  proxy_buffer_size: one('bufferSize', value.bufferSize),
  proxy_buffers: {
    arity: [2, 2],
    read(words) {
      const { count, size } = parse(value.buffers, words.join(' '));
      return { bufferCount: count, bodyBuffersSize: size };
    },
  },
  proxy_busy_buffers_size: one('busyBuffersSize', value.size),
  proxy_max_temp_file_size: one('maxTempFileSize', value.size),
  proxy_buffering: one('buffersResponse', value.boolean),
  proxy_request_buffering: one('buffersRequest', value.boolean),
  proxy_http_version: one('httpVersion', textValue.choice(['1.0', '1.1'])),
  proxy_connect_timeout: one('connectTimeout', value.time),
  proxy_read_timeout: one('readTimeout', value.time),
  proxy_send_timeout: one('sendTimeout', value.time),
  grpc_read_timeout: one('readTimeout', value.time),
  grpc_send_timeout: one('sendTimeout', value.time),
  client_body_timeout: one('bodyTimeout', value.time),
  send_timeout: one('clientSendTimeout', value.time),
  keepalive_timeout: one('clientKeepaliveTimeout', value.timeOrZero),
};

/** What people use the refused directives for. */
const ALTERNATIVES: Readonly<Record<string, string>> = {
  location: 'give the path an Ingress of its own',
  if: 'use a redirect, canary or CORS annotation',
  auth_request: 'use auth-url',
  auth_request_set: 'use auth-response-headers',
  auth_basic: 'use auth-secret',
  error_page: 'use custom-http-errors',
  limit_req: 'use limit-rps',
  proxy_cookie_path: 'use proxy-cookie-path',
  proxy_redirect: 'use proxy-redirect-from',
};

function* directivesIn(text: string): Iterable<string[]> {
  let words: string[] = [];
  for (const [token] of text.matchAll(TOKEN)) {
    if (/^[\s#]/.test(token)) continue;
    if (/^["'\\}]$/.test(token)) throw new InputError(`has a stray ${token}`);
    if (token === ';' || token === '{') {
      // No directive that opens a block is supported, so it only needs to be named.
      yield token === '{' ? [words[0] ?? token] : words;
      words = [];
    } else {
      const bare = /^["']/.test(token) ? token.slice(1, -1) : token;
      words.push(bare.replace(/\\(["'\\ntr])/g, (_, next: string) => ESCAPES[next] ?? next));
    }
  }
  if (words.length > 0) throw new InputError(`needs a ; after ${JSON.stringify(words[0]?.slice(0, 60))}`);
}

/** `only` limits it to some of the directives. */
export function readSnippet(text: string, source: Source, only?: readonly string[]): Options {
  const patches = new Patches();
  let count = 0;
  for (const [written = ';', ...words] of directivesIn(text)) {
    if (++count > MAX_DIRECTIVES) throw new InputError(`has more than ${MAX_DIRECTIVES} directives`);
    const name = written.slice(0, 60);
    const directive = Object.hasOwn(DIRECTIVES, name) && (only?.includes(name) ?? true) && DIRECTIVES[name];
    if (!directive) {
      const advice = Object.hasOwn(ALTERNATIVES, name) ? `: ${ALTERNATIVES[name]}` : '';
      throw new InputError(`the directive ${JSON.stringify(name)} is not supported${advice}`);
    }
    try {
      const [min, max] = directive.arity;
      if (words.length < min || words.length > max)
        throw new InputError('has the wrong number of arguments, or lacks its ;');
      const patch = directive.read(words as [string, ...string[]], source);
      // NGINX never gets past a return.
      if (patches.result.response && (patch.response ?? patch.rewrites)) continue;
      if (patches.add(name, patch)) throw new InputError('is set twice');
    } catch (error) {
      throw error instanceof InputError ? new InputError(`${name}: ${error.message}`) : error;
    }
  }
  return patches.result;
}

/** For the `server` block, where each rewrite is followed by a search for the path's route. */
export function readHostSnippet(text: string, source: Source): Options {
  const { rewrites, ...rest } = readSnippet(text, source);
  const hostRewrites = rewrites?.map((each) =>
    each.flag === 'break' ? { ...each, flag: 'last' as const } : each,
  );
  return { host: { ...rest, hostRewrites } };
}

export function readAuthSnippet(text: string, source: Source): Options {
  return { auth: { requestHeaders: readSnippet(text, source, ['proxy_set_header']).requestHeaders } };
}
