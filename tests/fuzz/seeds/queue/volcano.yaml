{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: q}, status: {state: Open},
 spec: {parent: root, capability: {cpu: 0, a.b/c: 8}, deserved: {cpu: 2}, guarantee: {resource: {memory: 1Gi}}}}
