# These are the commonest last words of training jobs. The first row that matches is given, so a cause comes before what follows from it.
lastWords:
  - name: GPUFault
    phrases: [uncorrectable ECC error, CUDA_ERROR_ECC_UNCORRECTABLE, uncorrectable NVLink error, GPU has fallen off the bus, "NVRM: Xid"]
    meaning: The GPU or its driver has a fault. Run the job again, and if that happens twice on one node, tell an admin the node's name.
  - name: GPUOutOfMemory
    phrases: [CUDA out of memory, "CUDA error: out of memory", CUDA_ERROR_OUT_OF_MEMORY, "RESOURCE_EXHAUSTED: Out of memory", OOM when allocating tensor]
    meaning: The model and its batch do not fit in the GPU's memory. Lower the batch size, shard the model, or ask for a larger GPU.
  - name: SharedMemoryFull
    phrases: ["killed by signal: Bus error", insufficient shared memory, Bus error (core dumped), Signal 7 (SIGBUS), while creating shared memory segment, file </torch_]
    meaning: "/dev/shm is too small. Mount a larger emptyDir with `medium: Memory` there, or use fewer data loader workers."
  - name: DiskFull
    phrases: [No space left on device, Disk quota exceeded, PytorchStreamWriter failed writing file]
    meaning: A volume or the node's disk is full. Keep fewer checkpoints, or put them and any caches on a larger volume.
  - name: NCCLTimeout
    phrases: [Watchdog caught collective operation timeout, Some NCCL operations have failed or timed out]
    meaning: This rank waited in vain for another, which had crashed, hung or been cut off. Look in the other pods' logs for the rank that stopped first.
