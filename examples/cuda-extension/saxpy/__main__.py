from . import device_count, saxpy

if device_count():
    print("2 * [1, 2, 3] + [10, 20, 30] on the GPU:", saxpy(2, [1, 2, 3], [10, 20, 30]))
else:
    print("saxpy imports; this machine has no GPU to run its kernel on")
