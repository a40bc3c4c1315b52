//! Calls libtorch through the C++ shim in `csrc/`.

extern "C" {
    fn shim_matmul(left: *const f32, right: *const f32, out: *mut f32, size: i64) -> bool;
    fn shim_has_cuda_kernels() -> bool;
}

pub type Matrix<const N: usize> = [[f32; N]; N];

/// The matrix product, or `None` if libtorch raised an error.
pub fn matmul<const N: usize>(left: &Matrix<N>, right: &Matrix<N>) -> Option<Matrix<N>> {
    let mut out = [[0.0; N]; N];
    let (left, right) = (left.as_ptr().cast(), right.as_ptr().cast());
    // SAFETY: each pointer is to N * N floats, and the shim writes only through the last.
    unsafe { shim_matmul(left, right, out.as_mut_ptr().cast(), N as i64) }.then_some(out)
}

pub fn has_cuda_kernels() -> bool {
    // SAFETY: it takes no arguments and throws nothing.
    unsafe { shim_has_cuda_kernels() }
}
