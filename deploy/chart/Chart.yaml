apiVersion: v2
name: weir
description: A Kubernetes controller that is re-targeted live from a WeirConfig
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: '>=1.30.0-0'
