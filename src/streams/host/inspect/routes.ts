import { crdFamilies, type Program } from '../program.ts';
import type { Route } from '../serve.ts';
import { explain, type Question } from './explain.ts';
import type { Inspector } from './inspector.ts';
import { LONGEST_WINDOW_MS } from './lane.ts';
import { overview, type Inspected } from './overview.ts';
import { search } from './search.ts';

const DEFAULT_SECONDS = 30;

/** What the debug address serves. All of it is read-only. */
export function inspectorRoutes(inspector: Inspector, inspected: Inspected): Map<string, Route> {
  const windowMs = (query: URLSearchParams): number =>
    Math.min(LONGEST_WINDOW_MS, (Number(query.get('seconds')) || DEFAULT_SECONDS) * 1000);
  return new Map([
    ['/', servePage],
    ['/timeline', json((query) => overview(inspector, inspected, windowMs(query)))],
    ['/search', json((query) => search(inspector, query.get('q') ?? ''))],
    [
      '/why',
      json((query) => explain(inspector, questionIn(query, inspected.program), inspected.isLeading())),
    ],
  ]);
}

/** The kind may be a short name from one of the program's own CRDs. */
function questionIn(query: URLSearchParams, program: Program): Question {
  const question: Question = { name: '', ...Object.fromEntries(query) };
  const [word = ''] = question.kind?.toLowerCase().split('.') ?? [];
  const kinds = [...crdFamilies(program).values()].flat();
  const named = kinds.find(({ definition }) => definition.shortNames?.includes(word));
  return named ? { ...question, kind: named.kind } : question;
}

const servePage: Route = async (response) => {
  const { html, contentSecurityPolicy } = await import('#page');
  response
    .writeHead(200, {
      'content-type': 'text/html; charset=utf-8',
      'content-security-policy': contentSecurityPolicy,
      'cache-control': 'no-store',
    })
    .end(html);
};

function json(answer: (query: URLSearchParams) => object): Route {
  return (response, { url = '', headers, socket }) => {
    // A web page can point its own name at loopback, and must not get to read what is served only there.
    if (isLoopback(socket.localAddress) && !isLoopback(headers.host?.replace(/:\d+$/, '')))
      return void response.writeHead(403).end();
    response
      .setHeader('content-type', 'application/json')
      .setHeader('cache-control', 'no-store')
      .end(JSON.stringify(answer(new URLSearchParams(url.split('?')[1]))));
  };
}

function isLoopback(host = ''): boolean {
  return /^(localhost|(::ffff:)?127(\.\d+){3}|\[?::1\]?)$/i.test(host);
}
