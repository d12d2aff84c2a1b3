import { keyOf } from '../../../../streams/index.ts';
import { INGRESS_NGINX, NGINX_ORG } from '../dialects/annotations.ts';
import type { Globals } from '../model/globals.ts';
import type { HostEntry } from './host-entries.ts';
import type { HostPlan } from './host.ts';
import { isRegex } from './match.ts';
import { ANY_HOST } from '../model/host.ts';
import { ruleHostsOf, type Routing } from './parse-ingress.ts';
import type { Route } from './route-table.ts';

// How Weir serves a valid Ingress differently from the controller of its class, which messages call upstream.

const HOST_WIDE = ['ssl-redirect', 'redirect-to-https', 'hsts'];

const texts = (all: readonly (string | false | undefined)[]): string[] =>
  all.filter((each) => typeof each === 'string');

/** What holds on all of its hosts. */
export function differencesIn(
  entry: Pick<HostEntry, 'ingress' | 'parsed'>,
  routing: Routing,
  { dialect }: Globals,
): string[] {
  const { written, notes } = entry.parsed;
  const own = dialect === 'nginx.org' ? NGINX_ORG : INGRESS_NGINX;
  const isUpstreams = (name: string): boolean =>
    [own, 'kube-weir.dev/'].some((prefix) => name.startsWith(prefix)) ||
    (dialect === 'nginx.org' &&
      (name.startsWith('nginx.com/') || name === 'ingress.kubernetes.io/ssl-redirect'));
  const foreign = [...written.keys()].filter(
    (name) => !isUpstreams(name) && !notes.some((note) => note.startsWith(`${name} `)),
  );
  const { response, auth, basicAuth, allow } = routing.options;
  return texts([
    ...(dialect === 'nginx.org' ? fromNginxOrg(entry, routing) : fromIngressNginx(entry, routing)),
    foreign.length > 0 &&
      `${foreign.join(', ')} ${foreign.length > 1 ? 'take' : 'takes'} effect; upstream ignores that prefix`,
    (response?.status ?? 400) < 400 &&
      !!(auth ?? basicAuth ?? allow) &&
      'Its guards come before its redirect or return; upstream answers first',
    ...notes,
  ]);
}

function fromNginxOrg(
  { ingress, parsed }: Pick<HostEntry, 'ingress' | 'parsed'>,
  { role, options, paths }: Routing,
): (string | false)[] {
  const all = [...paths.values()].flat();
  return [
    ...ruleHostsOf(ingress).map(
      (host) => host.startsWith('*.') && `${host} no longer matches a.b${host.slice(1)}`,
    ),
    ...all.map(({ match: { type, path }, written }) => {
      if (type === 'exact' && path.length > 1 && path.endsWith('/'))
        return `Exact ${written} no longer redirects ${path.slice(0, -1)}`;
      if (type !== 'elements' || !path)
        return written.includes('%') && !type.startsWith('regex') && `${written} is decoded`;
      return written.endsWith('/')
        ? `Prefix ${written} serves ${path}, and no longer redirects it`
        : `Prefix ${written} no longer matches ${written}x`;
    }),
    ...all.map(({ match, written, backend }) => {
      const to = match.type === 'elements' && options.prefixRewrites?.get(backend.service);
      return (
        !!to &&
        written.endsWith('/') !== to.endsWith('/') &&
        `Rewriting ${written} leaves exactly one slash before the rest of the path`
      );
    }),
    ...HOST_WIDE.map(
      (name) =>
        role === 'minion' &&
        /^(t|1)/i.test(parsed.written.get(NGINX_ORG + name) ?? '') &&
        `${NGINX_ORG}${name} applies to its paths; upstream ignores it on a minion`,
    ),
    !!(options.httpPorts ?? options.httpsPorts) &&
      'Ports other than 80 and 443 must be given in --nginx-extra-http-ports or --nginx-extra-https-ports',
  ];
}

function fromIngressNginx(
  { parsed }: Pick<HostEntry, 'parsed'>,
  { options, paths }: Routing,
): (string | false)[] {
  const plain = [...paths.values()].flat().filter(({ match }) => !isRegex(match) && match.path.length > 1);
  return [
    ...plain.map(
      ({ written }) =>
        !!options.ordersByLength &&
        `${written} is matched by its path type and letter case; upstream makes it an expression`,
    ),
    !!options.basicAuth &&
      !parsed.written.has(`${INGRESS_NGINX}auth-type`) &&
      'It asks for a password; upstream does not without auth-type',
    parsed.written.get(`${INGRESS_NGINX}load-balance`) === 'ewma' &&
      'ewma goes by open connections, and not by latency',
  ];
}

/** What follows from its neighbours on one host. */
export function differencesOnHost(
  { ownership, routes }: HostPlan,
  { dialect }: Globals,
): (readonly [HostEntry, string])[] {
  const regex =
    dialect === 'ingress-nginx' &&
    routes.find(({ entry }) => entry.active?.config.options.ordersByLength)?.entry;
  const of = ({ match, written, entry, target, spellings = [] }: Route): string[] =>
    texts([
      !!regex &&
        !entry.active?.config.options.ordersByLength &&
        !!target &&
        match.path.length > 1 &&
        `${written} keeps its path type and letter case; upstream makes it an expression, because of ${keyOf(regex.ingress)}`,
      ...spellings.map(
        ({ start }) =>
          `${written} asks for the guard of ${start || '/'} on other spellings of that path, such as ${start.toUpperCase() || '/'}`,
      ),
      !!target?.auth?.isExternal &&
        target.auth.url.isTls &&
        `The certificate of ${target.auth.service} is verified; upstream takes any`,
    ]);
  return routes
    .filter(({ entry }) => ownership.entries.includes(entry))
    .flatMap((route) => of(route).map((text) => [route.entry, text] as const));
}

/** Why upstream does not serve an Ingress that Weir would. */
export function whyNew(
  entry: HostEntry,
  { ownership }: HostPlan,
  { dialect, refusesSnippets }: Globals,
): string[] {
  const { ingress, parsed, role } = entry;
  const hosts = ruleHostsOf(ingress);
  const hasSnippet = parsed.written
    .entries()
    .some(
      ([name, text]) =>
        text &&
        name.includes('snippet') &&
        name.startsWith(dialect === 'nginx.org' ? NGINX_ORG : INGRESS_NGINX),
    );
  if (dialect === 'ingress-nginx')
    return texts([
      hasSnippet &&
        refusesSnippets === undefined &&
        'Upstream refuses its snippet, unless allow-snippet-annotations is on',
    ]);
  const [first] = ownership.members.filter(
    (each) => each.role !== 'minion' && ruleHostsOf(each.ingress).includes(ownership.host),
  );
  return texts([
    hosts.includes(ANY_HOST) && 'It serves every host that no Ingress names; upstream rejects it by default',
    hosts.length < (ingress.spec?.rules?.length ?? 0) &&
      'Its rules for one host are merged; upstream rejects it',
    role !== 'minion' &&
      !!first &&
      first !== entry &&
      hosts.includes(ownership.host) &&
      `It shares ${ownership.host} with ${keyOf(first.ingress)}; upstream gives a host to one Ingress`,
    hasSnippet && 'Upstream rejects its snippet, unless it runs with -enable-snippets',
  ]);
}
