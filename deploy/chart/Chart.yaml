apiVersion: v2
name: muster
description: Muster's operator, and optionally its gateway
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
