import {
  firstUnlessAborted,
  type ApiRequest,
  type Cluster,
  type UnknownObject,
} from '../../../streams/index.ts';

interface Page {
  readonly items: UnknownObject[] | null;
  readonly metadata: { readonly continue?: string };
}

/** A live list that keeps `managedFields` and kubectl's last-applied annotation, which the library's reads drop. */
export async function listRaw(
  { api }: Cluster,
  signal: AbortSignal,
  { name, ...request }: Pick<ApiRequest, 'kind' | 'namespace' | 'name' | 'metadataOnly'>,
): Promise<UnknownObject[]> {
  const fieldSelector = name ? `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}` : undefined;
  const objects: UnknownObject[] = [];
  let token: string | undefined;
  do {
    const query = { fieldSelector, limit: 500, continue: token };
    const page = await firstUnlessAborted(api.request<Page>({ ...request, verb: 'list', query }), signal);
    objects.push(...(page.items ?? []));
    token = page.metadata.continue;
  } while (token);
  return objects;
}
