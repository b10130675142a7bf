apiVersion: v2
name: muster
description: Muster's operator, and optionally its gateway
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.29.0-0"
