#!/bin/sh
# Stands in for ssh: runs a command in the named pod's main container.
pod=$1
shift
exec /opt/kube/kubectl exec "$pod" -- /bin/sh -c "$*"
