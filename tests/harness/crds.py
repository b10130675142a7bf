"""Other projects' CRDs, and small ones of our own for the tests that need only a kind to exist."""
import json

from . import SHARED
from .lab import SERVED, manifests


def bare_crd(api_version, kind, **more):
    """Returns a namespaced CRD that takes any fields. `more` goes into its one version."""
    (group, version), plural = api_version.split("/"), kind.lower() + "s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema, **more}],
        },
    }


def upstream_or_small():
    """Returns the text of Muster's CRDs, the served kinds', Volcano's PodGroup and ProvisioningRequest."""
    upstream = [path.read_text() for path in sorted(SHARED.glob("*/crds/*.yaml"))]
    if upstream:
        return [manifests("crds"), *upstream]
    return [
        # Muster's own CRD of this kind refuses the names that a test has the operator convert.
        manifests("crds", "--serve", SERVED.replace("jobs.batch.volcano.sh,", "")),
        json.dumps(bare_crd("batch.volcano.sh/v1alpha1", "Job", subresources={"status": {}})),
        json.dumps(bare_crd("scheduling.volcano.sh/v1beta1", "PodGroup")),
        json.dumps(bare_crd("autoscaling.x-k8s.io/v1", "ProvisioningRequest", subresources={"status": {}})),
    ]
