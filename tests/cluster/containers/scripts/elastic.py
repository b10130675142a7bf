"""Runs under elastic torchrun until it has been through a world of 3 and is back in one of 2."""
import pathlib
import time

import torch
import torch.distributed as dist

CHECKPOINT = pathlib.Path("/tmp/saw-three")

dist.init_process_group("gloo")
size = dist.get_world_size()
while True:
    values = torch.tensor([1, int(CHECKPOINT.exists())])
    dist.all_reduce(values)
    if size == 3:
        CHECKPOINT.touch()
    elif values[1]:
        break
    print(f"world of {size} sums to {values[0].item()}")
    time.sleep(1)
print("finished in a world of 2 after one of 3")
dist.destroy_process_group()
