import { cel, defineCustomKind, defineKind, objectNameSchema, type KubeObject } from 'kube-weir';
import { resourcesSchema } from 'kube-weir/kinds';
import * as z from 'zod';

export const WebApp = defineCustomKind({
  apiVersion: 'example.com/v1',
  kind: 'WebApp',
  plural: 'webapps',
  scope: 'Namespaced',
  scale: { specReplicasPath: '.spec.replicas', statusReplicasPath: '.status.replicas' },
  schema: cel(
    z.object({
      spec: z.object({
        image: z.string().min(1),
        port: z.int().min(1).max(65535).default(8080),
        replicas: z.int().min(0).default(1),
        resources: resourcesSchema.optional(),
        secretName: objectNameSchema
          .optional()
          .describe('Its keys become variables. An edit rolls the pods.'),
        isPublic: z.boolean().default(false).describe('Route to it from the Gateway.'),
      }),
      status: z.object({ replicas: z.int(), url: z.string() }).partial().optional(),
    }),
    {
      rule: "self.metadata.name.matches('^[a-z][-a-z0-9]{0,62}$')",
      message: 'the name must suit a Service: a letter first, no dots, and at most 63 characters',
    },
  ),
});

// Only the fields that this program writes. `weir types` writes the whole kind from its CRD.
export interface HTTPRoute extends KubeObject {
  spec: {
    parentRefs: { namespace: string; name: string }[];
    hostnames: string[];
    rules: { backendRefs: { name: string; port: number }[] }[];
  };
}
export const HTTPRoute = defineKind<HTTPRoute>(
  'gateway.networking.k8s.io/v1',
  'HTTPRoute',
  'httproutes',
  'Namespaced',
);
