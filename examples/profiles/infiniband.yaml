# InfiniBand through the shared RDMA device plugin of NVIDIA's Network Operator, with the settings that NVIDIA documents
# for it. The label is the one that Node Feature Discovery gives a node with such an adapter. Give the resource the name
# that your plugin's config has. It has not run on this hardware.
apiVersion: muster.dev/v1
kind: Profile
metadata: {name: infiniband}
spec:
  nodeSelector: {feature.node.kubernetes.io/pci-15b3.present: "true"}
  when: MultiNode
  container:
    securityContext: {capabilities: {add: [IPC_LOCK]}}
    resources:
      limits: {rdma/rdma_shared_device_a: 1}
    env:
      - {name: NCCL_IB_HCA, value: "mlx5"}
      - {name: NCCL_SOCKET_IFNAME, value: "eth0"}
