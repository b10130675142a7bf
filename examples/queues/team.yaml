# muster queue apply -f examples/queues
apiVersion: muster.dev/v1
kind: Queue
metadata: {name: research}
spec:
  cap: {nvidia.com/gpu: 12}
---
apiVersion: muster.dev/v1
kind: Queue
metadata: {name: vision}
spec:
  parent: research
  guarantee: {nvidia.com/gpu: 4}
  weight: 2
---
apiVersion: muster.dev/v1
kind: Queue
metadata: {name: speech}
spec:
  parent: research
  guarantee: {nvidia.com/gpu: 4}
