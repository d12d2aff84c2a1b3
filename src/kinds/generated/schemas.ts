// Generated from Kubernetes 1.34 by `npm run generate:kinds`.
import type * as k8s from '@kubernetes/client-node';
import type { ZodType } from 'zod';
import { embedded } from '../embedded.ts';
import type { Part } from '../model.ts';

export type Affinity = Part<k8s.V1Affinity>;
/** Kubernetes' `Affinity`, to embed in a custom kind. */
export const affinitySchema: ZodType<Affinity, Affinity> = /* @__PURE__ */ embedded('Affinity');

export type ConfigMapKeySelector = Part<k8s.V1ConfigMapKeySelector>;
/** Kubernetes' `ConfigMapKeySelector`, to embed in a custom kind. */
export const configMapKeySelectorSchema: ZodType<ConfigMapKeySelector, ConfigMapKeySelector> = /* @__PURE__ */ embedded('ConfigMapKeySelector');

export type Container = Part<k8s.V1Container>;
/** Kubernetes' `Container`, to embed in a custom kind. */
export const containerSchema: ZodType<Container, Container> = /* @__PURE__ */ embedded('Container');

export type ContainerPort = Part<k8s.V1ContainerPort>;
/** Kubernetes' `ContainerPort`, to embed in a custom kind. */
export const containerPortSchema: ZodType<ContainerPort, ContainerPort> = /* @__PURE__ */ embedded('ContainerPort');

export type DeploymentStrategy = Part<k8s.V1DeploymentStrategy>;
/** Kubernetes' `DeploymentStrategy`, to embed in a custom kind. */
export const deploymentStrategySchema: ZodType<DeploymentStrategy, DeploymentStrategy> = /* @__PURE__ */ embedded('DeploymentStrategy');

export type EnvFromSource = Part<k8s.V1EnvFromSource>;
/** Kubernetes' `EnvFromSource`, to embed in a custom kind. */
export const envFromSourceSchema: ZodType<EnvFromSource, EnvFromSource> = /* @__PURE__ */ embedded('EnvFromSource');

export type EnvVar = Part<k8s.V1EnvVar>;
/** Kubernetes' `EnvVar`, to embed in a custom kind. */
export const envVarSchema: ZodType<EnvVar, EnvVar> = /* @__PURE__ */ embedded('EnvVar');

export type JobSpec = Part<k8s.V1JobSpec>;
/** Kubernetes' `JobSpec`, to embed in a custom kind. */
export const jobSpecSchema: ZodType<JobSpec, JobSpec> = /* @__PURE__ */ embedded('JobSpec');

export type JobTemplateSpec = Part<k8s.V1JobTemplateSpec>;
/** Kubernetes' `JobTemplateSpec`, to embed in a custom kind. */
export const jobTemplateSchema: ZodType<JobTemplateSpec, JobTemplateSpec> = /* @__PURE__ */ embedded('JobTemplateSpec');

export type Lifecycle = Part<k8s.V1Lifecycle>;
/** Kubernetes' `Lifecycle`, to embed in a custom kind. */
export const lifecycleSchema: ZodType<Lifecycle, Lifecycle> = /* @__PURE__ */ embedded('Lifecycle');

export type LocalObjectReference = Part<k8s.V1LocalObjectReference>;
/** Kubernetes' `LocalObjectReference`, to embed in a custom kind. */
export const localObjectReferenceSchema: ZodType<LocalObjectReference, LocalObjectReference> = /* @__PURE__ */ embedded('LocalObjectReference');

export type NodeSelector = Part<k8s.V1NodeSelector>;
/** Kubernetes' `NodeSelector`, to embed in a custom kind. */
export const nodeSelectorSchema: ZodType<NodeSelector, NodeSelector> = /* @__PURE__ */ embedded('NodeSelector');

export type ObjectReference = Part<k8s.V1ObjectReference>;
/** Kubernetes' `ObjectReference`, to embed in a custom kind. */
export const objectReferenceSchema: ZodType<ObjectReference, ObjectReference> = /* @__PURE__ */ embedded('ObjectReference');

export type PersistentVolumeClaimSpec = Part<k8s.V1PersistentVolumeClaimSpec>;
/** Kubernetes' `PersistentVolumeClaimSpec`, to embed in a custom kind. */
export const persistentVolumeClaimSpecSchema: ZodType<PersistentVolumeClaimSpec, PersistentVolumeClaimSpec> = /* @__PURE__ */ embedded('PersistentVolumeClaimSpec');

export type PersistentVolumeClaimTemplate = Part<k8s.V1PersistentVolumeClaimTemplate>;
/** Kubernetes' `PersistentVolumeClaimTemplate`, to embed in a custom kind. */
export const persistentVolumeClaimTemplateSchema: ZodType<PersistentVolumeClaimTemplate, PersistentVolumeClaimTemplate> = /* @__PURE__ */ embedded('PersistentVolumeClaimTemplate');

export type PodSecurityContext = Part<k8s.V1PodSecurityContext>;
/** Kubernetes' `PodSecurityContext`, to embed in a custom kind. */
export const podSecurityContextSchema: ZodType<PodSecurityContext, PodSecurityContext> = /* @__PURE__ */ embedded('PodSecurityContext');

export type PodSpec = Part<k8s.V1PodSpec>;
/** Kubernetes' `PodSpec`, to embed in a custom kind. */
export const podSpecSchema: ZodType<PodSpec, PodSpec> = /* @__PURE__ */ embedded('PodSpec');

export type PodTemplateSpec = Part<k8s.V1PodTemplateSpec>;
/** Kubernetes' `PodTemplateSpec`, to embed in a custom kind. */
export const podTemplateSchema: ZodType<PodTemplateSpec, PodTemplateSpec> = /* @__PURE__ */ embedded('PodTemplateSpec');

export type Probe = Part<k8s.V1Probe>;
/** Kubernetes' `Probe`, to embed in a custom kind. */
export const probeSchema: ZodType<Probe, Probe> = /* @__PURE__ */ embedded('Probe');

export type ResourceRequirements = Part<k8s.V1ResourceRequirements>;
/** Kubernetes' `ResourceRequirements`, to embed in a custom kind. */
export const resourcesSchema: ZodType<ResourceRequirements, ResourceRequirements> = /* @__PURE__ */ embedded('ResourceRequirements');

export type SecretKeySelector = Part<k8s.V1SecretKeySelector>;
/** Kubernetes' `SecretKeySelector`, to embed in a custom kind. */
export const secretKeySelectorSchema: ZodType<SecretKeySelector, SecretKeySelector> = /* @__PURE__ */ embedded('SecretKeySelector');

export type SecurityContext = Part<k8s.V1SecurityContext>;
/** Kubernetes' `SecurityContext`, to embed in a custom kind. */
export const securityContextSchema: ZodType<SecurityContext, SecurityContext> = /* @__PURE__ */ embedded('SecurityContext');

export type ServicePort = Part<k8s.V1ServicePort>;
/** Kubernetes' `ServicePort`, to embed in a custom kind. */
export const servicePortSchema: ZodType<ServicePort, ServicePort> = /* @__PURE__ */ embedded('ServicePort');

export type Toleration = Part<k8s.V1Toleration>;
/** Kubernetes' `Toleration`, to embed in a custom kind. */
export const tolerationSchema: ZodType<Toleration, Toleration> = /* @__PURE__ */ embedded('Toleration');

export type TopologySpreadConstraint = Part<k8s.V1TopologySpreadConstraint>;
/** Kubernetes' `TopologySpreadConstraint`, to embed in a custom kind. */
export const topologySpreadConstraintSchema: ZodType<TopologySpreadConstraint, TopologySpreadConstraint> = /* @__PURE__ */ embedded('TopologySpreadConstraint');

export type Volume = Part<k8s.V1Volume>;
/** Kubernetes' `Volume`, to embed in a custom kind. */
export const volumeSchema: ZodType<Volume, Volume> = /* @__PURE__ */ embedded('Volume');

export type VolumeMount = Part<k8s.V1VolumeMount>;
/** Kubernetes' `VolumeMount`, to embed in a custom kind. */
export const volumeMountSchema: ZodType<VolumeMount, VolumeMount> = /* @__PURE__ */ embedded('VolumeMount');

/** A quantity, such as `2`, `"0.5"`, `"500m"` or `"1Gi"`. */
export const quantitySchema: ZodType<number | string, number | string> = /* @__PURE__ */ embedded('Quantity');

/** An integer or a string, such as `8080`, `"http"` or `"25%"`. */
export const intOrStringSchema: ZodType<number | string, number | string> = /* @__PURE__ */ embedded('IntOrString');

/** A time in RFC 3339, such as `"2030-01-31T12:00:00Z"`. */
export const timeSchema: ZodType<string, string> = /* @__PURE__ */ embedded('Time');
