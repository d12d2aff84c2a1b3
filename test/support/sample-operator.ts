// An operator that uses each part of defineController. A Site's spec says what its run does.
import * as z from 'zod';
import {
  commandFor,
  ConfigMap,
  defineController,
  defineCustomKind,
  defineKind,
  InputError,
  main,
  optional,
  Pod,
  ready,
  scopeFields,
  Secret,
  validating,
  waiting,
  withVersion,
} from '../../src/streams/index.ts';

const names = { kind: 'Site', plural: 'sites', scope: 'Namespaced' };
const spec = z.object({
  pages: z.array(z.string()).default([]),
  then: z.string().optional(),
  secret: z.string().optional(),
  author: z.string().optional(),
});
const status = z.object({ length: z.int() }).optional();
const V1 = defineCustomKind({ ...names, apiVersion: 'example.com/v1', schema: z.object({ spec, status }) });
export const SiteV2 = defineCustomKind({
  ...names,
  apiVersion: 'example.com/v2',
  schema: z.object({ spec: spec.omit({ pages: true }).extend({ pageList: z.string() }), status }),
});
export const Site = withVersion(V1, SiteV2, {
  toStorage: ({ spec: { pageList, ...rest } }) => ({ spec: { ...rest, pages: pageList.split(',') } }),
  fromStorage: ({ spec: { pages, ...rest } }) => ({ spec: { ...rest, pageList: pages.join() } }),
});
export const Route = defineKind('example.com/v1', 'Route', 'routes', 'Namespaced');

const site = defineController(Site, {
  settings: z.object({ selector: scopeFields.selector, text: z.string().default('hello') }),
  owns: [ConfigMap, optional(Route)],
  reads: [Secret],
  mutate: (site, { userInfo }) =>
    site.spec?.author ? undefined : { ...site, spec: { ...site.spec, author: userInfo.username } },
  validate({ spec }, { warn }) {
    if (spec.pages.includes('forbidden')) throw new InputError('spec.pages: that name is forbidden');
    if (spec.pages.includes('crash')) spec.missing.field();
    if (spec.pages.includes('old')) warn('old is deprecated');
  },
  webhooks: [validating(Pod, () => Promise.reject(new InputError('no pods')))],
  async reconcile({ metadata, spec }, { settings, read, own, serves, metrics }) {
    metrics.counter('site_runs_total', 'Runs.').inc();
    const secret = spec.secret && (await read.get(Secret, spec.secret));
    for (const name of spec.pages)
      await own(ConfigMap, { metadata: { name }, data: { text: settings.text } });
    if (await serves(Route)) await own(Route, { metadata: { name: metadata.name } });
    if (spec.then === 'throw') throw new Error('it broke');
    return spec.then === 'wait'
      ? waiting('Told')
      : ready({ status: { length: secret?.data.value.length ?? 0 } });
  },
  cleanup: async ({ metadata }, { write }) => {
    await write.create(ConfigMap, {
      metadata: { namespace: metadata.namespace, generateName: `${metadata.name}-farewell-` },
    });
  },
});

export const program = {
  name: 'sites',
  config: { apiVersion: 'example.com/v1', kind: 'SitesConfig' },
  reconcilers: [site],
};

if (import.meta.main) await main(commandFor(program));
