# GPUDirect-TCPX on GKE's a3-highgpu-8g, with the settings that Google documents for it.
# Before you apply it, give the networks the names of your Network objects, and take the daemon's full image name from
# GKE's guide, in the version that goes with the NCCL plugin on your nodes. It has not run on this hardware.
apiVersion: muster.dev/v1
kind: Profile
metadata: {name: gke-a3-high}
spec:
  nodeSelector: {cloud.google.com/gke-accelerator: nvidia-h100-80gb}
  when: MultiNode
  pod:
    metadata:
      annotations:
        devices.gke.io/container.tcpx-daemon: |
          - path: /dev/nvidia0
          - path: /dev/nvidia1
          - path: /dev/nvidia2
          - path: /dev/nvidia3
          - path: /dev/nvidia4
          - path: /dev/nvidia5
          - path: /dev/nvidia6
          - path: /dev/nvidia7
          - path: /dev/nvidiactl
          - path: /dev/nvidia-uvm
        networking.gke.io/default-interface: eth0
        networking.gke.io/interfaces: |
          [{"interfaceName": "eth0", "network": "default"},
           {"interfaceName": "eth1", "network": "vpc1"},
           {"interfaceName": "eth2", "network": "vpc2"},
           {"interfaceName": "eth3", "network": "vpc3"},
           {"interfaceName": "eth4", "network": "vpc4"}]
    spec:
      volumes:
        - {name: tcpx-libraries, hostPath: {path: /home/kubernetes/bin/nvidia/lib64}}
        - {name: tcpx-sys, hostPath: {path: /sys}}
        - {name: tcpx-proc-sys, hostPath: {path: /proc/sys}}
        - {name: tcpx-socket, emptyDir: {}}
      containers:
        - name: tcpx-daemon
          image: gpudirect-tcpx/tcpgpudmarxd-dev:v2.0.11
          command: [/tcpgpudmarxd/build/app/tcpgpudmarxd]
          args: [--gpu_nic_preset, a3vm, --gpu_shmem_type, fd, --uds_path, /run/tcpx, --setup_param, "--verbose 128 2 0"]
          env: [{name: LD_LIBRARY_PATH, value: /usr/local/nvidia/lib64}]
          securityContext: {runAsUser: 0, runAsNonRoot: false, capabilities: {add: [NET_ADMIN]}}
          volumeMounts:
            - {name: tcpx-libraries, mountPath: /usr/local/nvidia/lib64, readOnly: true}
            - {name: tcpx-sys, mountPath: /hostsysfs}
            - {name: tcpx-proc-sys, mountPath: /hostprocsysfs}
            - {name: tcpx-socket, mountPath: /run/tcpx}
  container:
    volumeMounts:
      - {name: tcpx-libraries, mountPath: /usr/local/nvidia/lib64, readOnly: true}
      - {name: tcpx-socket, mountPath: /run/tcpx}
    env:
      - {name: LD_LIBRARY_PATH, value: "/usr/local/nvidia/lib64"}
      - {name: NCCL_SOCKET_IFNAME, value: "eth0"}
      - {name: NCCL_GPUDIRECTTCPX_CTRL_DEV, value: "eth0"}
      - {name: NCCL_GPUDIRECTTCPX_SOCKET_IFNAME, value: "eth1,eth2,eth3,eth4"}
      - {name: NCCL_GPUDIRECTTCPX_UNIX_CLIENT_PREFIX, value: "/run/tcpx"}
      - {name: NCCL_GPUDIRECTTCPX_PROGRAM_FLOW_STEERING_WAIT_MICROS, value: "50000"}
      - name: NCCL_GPUDIRECTTCPX_TX_BINDINGS
        value: eth1:8-21,112-125;eth2:8-21,112-125;eth3:60-73,164-177;eth4:60-73,164-177
      - name: NCCL_GPUDIRECTTCPX_RX_BINDINGS
        value: eth1:22-35,126-139;eth2:22-35,126-139;eth3:74-87,178-191;eth4:74-87,178-191
      - {name: NCCL_CROSS_NIC, value: "0"}
      - {name: NCCL_ALGO, value: "Ring"}
      - {name: NCCL_PROTO, value: "Simple"}
      - {name: NCCL_NSOCKS_PERTHREAD, value: "4"}
      - {name: NCCL_SOCKET_NTHREADS, value: "1"}
      - {name: NCCL_NET_GDR_LEVEL, value: "PIX"}
      - {name: NCCL_P2P_PXN_LEVEL, value: "0"}
      - {name: NCCL_BUFFSIZE, value: "4194304"}
      - {name: NCCL_DYNAMIC_CHUNK_SIZE, value: "524288"}
      - {name: NCCL_P2P_NET_CHUNKSIZE, value: "524288"}
      - {name: NCCL_P2P_PCI_CHUNKSIZE, value: "524288"}
      - {name: NCCL_P2P_NVL_CHUNKSIZE, value: "1048576"}
