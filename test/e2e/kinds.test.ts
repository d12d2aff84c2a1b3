import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import * as z from 'zod';
import { driftFrom, generatedFiles } from '../../scripts/kinds-files.ts';
import * as kinds from '../../src/kinds/index.ts';
import { deferredChecks } from '../../src/streams/crd/custom-kind.ts';
import { crdOf, defineCustomKind, installCrd, parseYamlDocuments } from '../../src/streams/index.ts';
import { startControlPlane } from '../../src/testing/index.ts';
import { clientFor } from '../support/client.ts';
import { describeWith } from '../support/suite.ts';

const schemas = Object.entries(kinds).filter(([, value]) => value instanceof z.ZodType);
const kindWith = (kind, spec, options = {}) =>
  defineCustomKind({
    apiVersion: 'example.com/v1',
    kind,
    plural: `${kind.toLowerCase()}s`,
    scope: 'Namespaced',
    schema: z.object({ spec: z.object(spec) }),
    ...options,
  });
const Sample = kindWith('Sample', Object.fromEntries(schemas.map(([name, each]) => [name, each.optional()])));

const [podTemplate] = parseYamlDocuments(`
metadata:
  labels: { app.kubernetes.io/name: report }
  annotations: { prometheus.io/scrape: 'true' }
spec:
  restartPolicy: Never
  imagePullSecrets: [{ name: registry }]
  securityContext: { runAsNonRoot: true, fsGroup: 2000, seccompProfile: { type: RuntimeDefault } }
  tolerations: [{ operator: Exists, effect: '' }, { key: spot, operator: Exists, effect: NoExecute, tolerationSeconds: 30 }]
  topologySpreadConstraints:
    - { maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: { matchLabels: { a: b } } }
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{ matchExpressions: [{ key: arch, operator: In, values: [arm64] }] }]
  initContainers: [{ name: proxy, image: proxy, restartPolicy: Always }]
  containers:
    - name: report
      image: report:1
      ports: [{ name: dns, containerPort: 53, protocol: TCP }, { containerPort: 53, protocol: UDP }]
      env:
        - { name: POD, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
        - { name: CPUS, valueFrom: { resourceFieldRef: { resource: limits.cpu, divisor: 1m } } }
        - { name: TOKEN, valueFrom: { secretKeyRef: { name: api, key: token } } }
      envFrom: [{ configMapRef: { name: settings } }]
      resources: { requests: { cpu: 500m, memory: 129e6 }, limits: { cpu: 2, memory: 1.5Gi } }
      readinessProbe: { httpGet: { path: /, port: dns } }
      livenessProbe: { tcpSocket: { port: 53 } }
      lifecycle: { preStop: { sleep: { seconds: 5 } } }
      securityContext: { capabilities: { drop: [ALL] } }
      volumeMounts: [{ name: scratch, mountPath: /tmp }]
  volumes:
    - { name: memory, emptyDir: { medium: Memory, sizeLimit: 64Mi } }
    - { name: token, projected: { defaultMode: 0440, sources: [{ serviceAccountToken: { path: t } }] } }
    - name: scratch
      ephemeral:
        volumeClaimTemplate:
          metadata: { labels: { tier: fast } }
          spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
`);
const podFailurePolicy = { rules: [{ action: 'Ignore', onPodConditions: [{ type: 'DisruptionTarget' }] }] };
const jobTemplate = {
  metadata: { labels: { team: 'a' } },
  spec: { backoffLimit: 2, podFailurePolicy, template: podTemplate },
};

describeWith(['kubectl'], 'kube-weir/kinds on a real API server', () => {
  let plane, client, generated;
  const create = (spec) =>
    client.create(Sample, { metadata: { generateName: 'sample-', namespace: 'default' }, spec });
  async function kubectlApply(object) {
    const file = join(plane.folder, 'manifest.json');
    await writeFile(file, JSON.stringify(object));
    const flags = [`--kubeconfig=${plane.kubeconfig}`, `--cache-dir=${plane.folder}/cache`];
    return (await promisify(execFile)(plane.kubectl, [...flags, 'apply', '-f', file])).stdout;
  }

  beforeAll(async () => {
    plane = await startControlPlane();
    client = clientFor(plane.cluster);
    generated = await generatedFiles(plane.cluster.api);
    await installCrd(plane.cluster, crdOf(Sample));
  });
  afterAll(() => plane?.stop());

  test('the generated files are up to date (if not, run npm run generate:kinds)', () => {
    expect(driftFrom(generated)).toEqual([]);
    expect(driftFrom(new Map([...generated, ['kinds.ts', '']]))).toEqual(['kinds.ts']);
  });

  test('no schema needs a webhook', () => {
    expect(deferredChecks(Sample)).toEqual([]);
  });

  test('a workload is stored as it was written, and makes a Job', async () => {
    const [container] = podTemplate.spec.containers;
    const spec = {
      jobTemplateSchema: jobTemplate,
      podTemplateSchema: podTemplate,
      podSpecSchema: podTemplate.spec,
      containerSchema: container,
      envVarSchema: container.env[1],
      resourcesSchema: container.resources,
      probeSchema: container.readinessProbe,
      securityContextSchema: container.securityContext,
      podSecurityContextSchema: podTemplate.spec.securityContext,
      affinitySchema: podTemplate.spec.affinity,
      tolerationsSchema: podTemplate.spec.tolerations,
      volumeSchema: podTemplate.spec.volumes[2],
      labelSelectorSchema: { matchExpressions: [{ key: 'a', operator: 'Exists' }] },
      localObjectReferenceSchema: { name: 'a' },
      quantitySchema: '1e3',
      intOrStringSchema: '25%',
      timeSchema: '2030-01-31T12:00:00Z',
      durationSchema: '1h30m0s',
    };
    const stored = await create(spec);
    expect(stored.spec).toEqual(spec);

    const job = await client.create(kinds.Job, {
      metadata: { name: 'report', namespace: 'default' },
      spec: stored.spec.jobTemplateSchema.spec,
    });
    expect(job.spec.template.spec.containers[0].resources.limits).toEqual({ cpu: '2', memory: '1536Mi' });
  });

  test('only the keys of lists get defaults', async () => {
    const { spec } = await create({ containerSchema: { name: 'a', ports: [{ containerPort: 80 }] } });
    expect(spec.containerSchema).toEqual({ name: 'a', ports: [{ containerPort: 80, protocol: 'TCP' }] });
  });

  test.each(schemas.map(([name]) => name))('%s rejects a wrong type', async (name) => {
    await expect(create({ [name]: true })).rejects.toThrow(`spec.${name}`);
  });

  test.each([
    [{ podSpecSchema: { containers: [{ name: 'a', args: 'run' }] } }, 'containers[0].args'],
    [{ podSpecSchema: { containers: [{ name: 'a' }, { name: 'a' }] } }, 'Duplicate value'],
    [{ podTemplateSchema: { spec: {} } }, 'spec.containers: Required value'],
    [{ podTemplateSchema: { metadata: { labels: { a: 1 } } } }, 'metadata.labels.a'],
    [{ resourcesSchema: { limits: { memory: '1GB' } } }, 'limits.memory'],
    [{ labelSelectorSchema: { matchExpressions: [{ key: 'a', operator: 'Is' }] } }, 'operator'],
    [{ timeSchema: 'tomorrow' }, 'date-time'],
    [{ durationSchema: '90' }, 'should match'],
  ])('%j is rejected', async (spec, message) => {
    await expect(create(spec)).rejects.toThrow(message);
  });

  test('kubectl applies a CRD with a job template in two versions, and what its own dry run prints', async () => {
    const Task = kindWith('Task', { jobTemplate: kinds.jobTemplateSchema }, { alsoServed: ['v2'] });
    expect(JSON.stringify(crdOf(Task)).length).toBeLessThan(128 * 1024);
    expect(await kubectlApply(crdOf(Task))).toContain('created');

    const object = { apiVersion: 'example.com/v2', kind: 'Task', metadata: { name: 'first' } };
    await client.apply({ ...object, spec: { jobTemplate } });
    const metadata = { creationTimestamp: null, name: 'report' };
    expect(
      await kubectlApply({
        ...object,
        metadata: { name: 'second' },
        spec: { jobTemplate: { ...jobTemplate, metadata } },
      }),
    ).toContain('created');
  });
});
