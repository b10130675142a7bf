# GPUDirect RDMA on GKE's a4-highgpu-8g, with the settings that Google documents for it.
# Before you apply it, install Google's RDMA libraries on the nodes, and give the networks the names of your Network
# objects. It has not run on this hardware.
apiVersion: muster.dev/v1
kind: Profile
metadata: {name: gke-a4}
spec:
  nodeSelector: {cloud.google.com/gke-accelerator: nvidia-b200}
  when: MultiNode
  pod:
    metadata:
      annotations:
        networking.gke.io/default-interface: eth0
        networking.gke.io/interfaces: |
          [{"interfaceName": "eth0", "network": "default"},
           {"interfaceName": "eth1", "network": "gvnic-1"},
           {"interfaceName": "eth2", "network": "rdma-0"},
           {"interfaceName": "eth3", "network": "rdma-1"},
           {"interfaceName": "eth4", "network": "rdma-2"},
           {"interfaceName": "eth5", "network": "rdma-3"},
           {"interfaceName": "eth6", "network": "rdma-4"},
           {"interfaceName": "eth7", "network": "rdma-5"},
           {"interfaceName": "eth8", "network": "rdma-6"},
           {"interfaceName": "eth9", "network": "rdma-7"}]
    spec:
      volumes:
        - {name: gib-nvidia, hostPath: {path: /home/kubernetes/bin/nvidia}}
        - {name: gib, hostPath: {path: /home/kubernetes/bin/gib}}
  container:
    volumeMounts:
      - {name: gib-nvidia, mountPath: /usr/local/nvidia, readOnly: true}
      - {name: gib, mountPath: /usr/local/gib, readOnly: true}
    env:
      - {name: LD_LIBRARY_PATH, value: "/usr/local/nvidia/lib64"}
      - {name: NCCL_NET, value: "gIB"}
      - {name: NCCL_CROSS_NIC, value: "0"}
      - {name: NCCL_NET_GDR_LEVEL, value: "PIX"}
      - {name: NCCL_P2P_NET_CHUNKSIZE, value: "131072"}
      - {name: NCCL_P2P_PCI_CHUNKSIZE, value: "131072"}
      - {name: NCCL_P2P_NVL_CHUNKSIZE, value: "524288"}
      - {name: NCCL_NVLS_CHUNKSIZE, value: "524288"}
      - {name: NCCL_IB_GID_INDEX, value: "3"}
      - {name: NCCL_IB_ADAPTIVE_ROUTING, value: "1"}
      - {name: NCCL_IB_QPS_PER_CONNECTION, value: "4"}
      - {name: NCCL_IB_TC, value: "52"}
      - {name: NCCL_IB_FIFO_TC, value: "84"}
      - {name: NCCL_TUNER_CONFIG_PATH, value: "/usr/local/gib/configs/tuner_config_a4.txtpb"}
