// Launches CUDA kernels of one's own: a sum of host vectors, and a product in tiles of shared memory.
#include <symx/symx.hpp>

#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/program.hpp"
#include "support/timing.hpp"

namespace sx = symx;
using sx::Array, sx::Var;

namespace {

constexpr std::string_view kUsage =
    "[SIZE]\n"
    "Compiles two CUDA kernels, runs them on the GPU, and checks them. The default size is 1000.\n"
    "Without a GPU it only compiles them, and exits with status 77.";

constexpr std::size_t kLargestSize = 8192;
constexpr int kThreads = 256, kTile = 16;

constexpr const char* kSource = R"(
__global__ void add(float* sum, const float* a, const float* b, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) sum[i] = a[i] + b[i];
}

// A block computes one tile of the product. It reads each tile of a and b once, for all its threads.
__global__ void multiply(float* product, const float* a, const float* b, int size) {
  __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
  const int x = threadIdx.x, y = threadIdx.y;
  const int column = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;
  float total = 0;
  for (int start = 0; start < size; start += TILE) {
    // Threads beyond an edge load zeros, and stay for the barriers.
    a_tile[y][x] = row < size && start + x < size ? a[row * size + start + x] : 0;
    b_tile[y][x] = start + y < size && column < size ? b[(start + y) * size + column] : 0;
    __syncthreads();
    for (int k = 0; k < TILE; ++k) total += a_tile[y][k] * b_tile[k][x];
    __syncthreads();
  }
  if (row < size && column < size) product[row * size + column] = total;
}
)";

sx::CudaKernel compile(const std::string& name) try {
  sx::CudaKernel kernel(kSource, name, {"-DTILE=" + std::to_string(kTile)});
  std::cout << "compiled: " << name << '\n';
  return kernel;
} catch (const sx::DeviceError& error) {
  // Where there is no GPU, there may be no CUDA compiler either.
  if (sx::gpu_count() == 0) throw examples::NoGpu(std::string("there is no GPU, and ") + error.what());
  throw;
}

int blocks_for(int count, int block) { return (count + block - 1) / block; }

/// The data is on the host, and the launch moves it.
void add_vectors(const sx::CudaKernel& add, int count) {
  std::vector<float> a(count), b(count), sum(count);
  for (int i = 0; i < count; ++i) {
    a[i] = static_cast<float>(i % 1000);
    b[i] = static_cast<float>(i % 7 + 1);
  }
  add({.grid = {blocks_for(count, kThreads)}, .block = {kThreads}}, sx::copy_out(sum), sx::copy_in(a),
      sx::copy_in(b), count);
  for (int i = 0; i < count; ++i) {
    if (sum[i] != a[i] + b[i]) throw std::runtime_error("the sum is wrong at element " + std::to_string(i));
  }
  std::cout << "add: all " << count << " sums are right\n";
}

/// The data stays on the GPU, between symx's functions and the kernel.
void multiply_matrices(const sx::CudaKernel& multiply, int size) {
  // Small whole numbers multiply and add exactly, in any order.
  const sx::RandomStream rng(1);
  const auto random_matrix = [&] {
    return eval(cast(rng.integers(-8, 9, {size, size}), sx::DType::float32));
  };
  const Array a = random_matrix(), b = random_matrix();
  const Array product = Array::zeros({size, size}, sx::DType::float32, sx::current_device());

  const int blocks = blocks_for(size, kTile);
  const double tiled_time = examples::milliseconds([&] {
    multiply({.grid = {blocks, blocks}, .block = {kTile, kTile}}, product, a, b, size);
  });

  const Var x = sx::matrix<float>("x"), y = sx::matrix<float>("y");
  const sx::Function built_in = sx::function({x, y}, matmul(x, y)),
                     agree = sx::function({x, y}, all_of(x == y));
  if (!agree(product, built_in(a, b)).item<bool>())
    throw std::runtime_error("the product differs from matmul's");
  std::cout << "multiply: the " << size << " by " << size << " product equals matmul's\n"
            << "time: " << tiled_time << " ms, where matmul takes "
            << examples::milliseconds([&] { built_in(a, b); }) << " ms\n";
}

void run(const examples::Arguments& arguments) {
  const int size = examples::parse_count(arguments.empty() ? "1000" : arguments[0], "rows", kLargestSize);
  const sx::CudaKernel add = compile("add"), multiply = compile("multiply");
  if (sx::gpu_count() == 0) throw examples::NoGpu("there is no GPU to run the kernels on");

  const sx::Flags on_gpu("device=" + to_string(examples::chosen_gpu()));
  std::cout << "device: " << sx::current_device() << '\n';
  add_vectors(add, size * size);
  multiply_matrices(multiply, size);
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run_main(argc, argv,
                            {.name = "custom_kernel",
                             .usage = kUsage,
                             .most_arguments = 1,
                             .run = run,
                             .follows_device_flag = false});
}
