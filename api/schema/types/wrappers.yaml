# What a file may have around its jobs, and that is no object of Muster's.
AppWrapper: {apiVersion: string, kind: string, metadata!: JobMeta, spec!: AppWrapperSpec, status: drop}
AppWrapperSpec: {components!: "[]AppWrapperComponent", suspend: bool, managedBy: drop}
# `podSets` only tells Kueue where the pods are, which Muster knows from their kind.
AppWrapperComponent:
  template!: object
  podSets: drop
  podSetInfos: ignore(Kueue wrote it when it admitted the wrapper; put what the pods need in their templates)
  annotations: ignore(put them in the metadata of the template)
