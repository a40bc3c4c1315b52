"""Runs a package's sampled kernels on seeded inputs, and saves their results and times.

python workloads.py causal-conv1d|flash-attn OUTPUT.pt
"""

import os
import statistics
import sys
from collections import defaultdict
from functools import partial
from itertools import product

import torch
from torch.profiler import ProfilerActivity, profile

REPEATS = 30


def random(*shape, dtype=torch.float16):
    return torch.randn(shape, device="cuda", dtype=dtype)


def both_ways(function, inputs, grad):
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    torch.manual_seed(0)  # for dropout
    output = function(*leaves)
    return output.detach(), *torch.autograd.grad(output, leaves, grad)


def causal_conv1d():
    from causal_conv1d import causal_conv1d_fn, causal_conv1d_update

    def update(x, state, weight, bias):
        state = state.clone()
        return causal_conv1d_update(x, state, weight, bias, activation="silu"), state

    # Otherwise atomic additions make the gradients differ from run to run.
    os.environ["CAUSAL_CONV1D_DETERMINISTIC"] = "1"
    batch, channels = 4, 1024
    for width in (2, 3, 4):
        weights = [
            random(channels, width, dtype=torch.float32),
            random(channels, dtype=torch.float32),
        ]
        for length, activation in product((2048, 1001), (None, "silu")):
            last = random(batch, length, channels).transpose(1, 2)
            function = partial(causal_conv1d_fn, activation=activation)
            for x in (last, last.contiguous()):
                yield partial(both_ways, function, [x, *weights], torch.randn_like(x))
        yield partial(update, random(256, channels), random(256, channels, width), *weights)


def flash_attn():
    from flash_attn import flash_attn_func

    def reference(*inputs):
        by_head = (tensor.transpose(1, 2).float() for tensor in inputs)
        output = torch.nn.functional.scaled_dot_product_attention(*by_head, is_causal=True)
        return output.transpose(1, 2).half()

    # With fewer batches or heads it would split the keys, and those kernels are not in the sample.
    batch, heads = 4, 16
    slopes = torch.rand(heads, device="cuda")
    attend = partial(flash_attn_func, causal=True, deterministic=True)
    for length in (2048, 1001):
        *inputs, grad = (random(batch, length, heads, 64) for _ in range(4))
        actual, expected = both_ways(attend, inputs, grad), both_ways(reference, inputs, grad)
        torch.testing.assert_close(actual, expected, rtol=1e-2, atol=1e-2)
        for options in ({}, {"dropout_p": 0.1}, {"softcap": 30.0}, {"alibi_slopes": slopes}):
            yield partial(both_ways, partial(attend, **options), inputs, grad)


def kernel_times(call, package):
    """The median microseconds on the GPU of each kernel of the package that the call launches."""
    with profile(activities=[ProfilerActivity.CUDA]) as recording:
        for _ in range(REPEATS):
            call()
        torch.cuda.synchronize()
    times = defaultdict(list)
    for event in recording.events():
        if event.device_type.name == "CUDA" and package.partition("-")[0] + "_" in event.name:
            times[event.name].append(event.time_range.elapsed_us())
    return {name: statistics.median(values) for name, values in times.items()}


def main(package, output):
    torch.manual_seed(0)
    results, times = [], {}
    workload = {"causal-conv1d": causal_conv1d, "flash-attn": flash_attn}[package]
    for number, call in enumerate(workload()):
        results += [tensor.cpu() for tensor in call()]
        times |= {(number, name): time for name, time in kernel_times(call, package).items()}
    torch.save((results, times), output)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
