fn main() {
    let product = rust_torch::matmul(&[[1.0, 2.0], [3.0, 4.0]], &[[5.0, 6.0], [7.0, 8.0]]);
    println!("product: {:?}", product.expect("libtorch failed"));
    println!("CUDA kernels linked: {}", rust_torch::has_cuda_kernels());
}
