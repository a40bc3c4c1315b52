import json
import shutil
import subprocess

import gpuinfo
import pytest


@pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs an NVIDIA GPU")
def test_every_nvidia_gpu_runs_the_kernel():
    listed = subprocess.check_output(["nvidia-smi", "--list-gpus"], text=True)
    assert gpuinfo.devices()["cuda"] == listed.count("GPU-")


@pytest.mark.skipif(not hasattr(gpuinfo, "as_json"), reason="built without JSON")
def test_json():
    assert json.loads(gpuinfo.as_json()) == gpuinfo.devices()
