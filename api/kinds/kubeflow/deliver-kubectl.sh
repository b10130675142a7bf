#!/bin/sh
# Shares this image's kubectl with the launcher.
cp "$(command -v kubectl)" /opt/kube/kubectl
