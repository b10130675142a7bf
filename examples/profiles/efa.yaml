# Elastic Fabric Adapter on EKS's p5.48xlarge, with the settings that AWS documents for it. The nodes need the EFA
# device plugin, and the job's image needs libfabric and the aws-ofi-nccl plugin. For another instance type, change the
# selector and the number of adapters. It has not run on this hardware.
apiVersion: muster.dev/v1
kind: Profile
metadata: {name: efa}
spec:
  nodeSelector: {node.kubernetes.io/instance-type: p5.48xlarge}
  when: MultiNode
  container:
    resources:
      requests: {memory: 8Gi}
      limits: {vpc.amazonaws.com/efa: 32, hugepages-2Mi: 5120Mi}
    env:
      - {name: FI_PROVIDER, value: "efa"}
      - {name: FI_EFA_USE_DEVICE_RDMA, value: "1"}
      - {name: FI_EFA_FORK_SAFE, value: "1"}
