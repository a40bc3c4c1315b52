"""The exception that minicuda's packages share."""


class CudaError(RuntimeError):
    """A call of the CUDA runtime failed. `status` is its `cudaError_t`."""

    def __init__(self, status: int, description: str):
        super().__init__(status, description)
        self.status = status

    def __str__(self) -> str:
        return f"{self.args[1]} (CUDA error {self.status})"
