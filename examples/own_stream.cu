// A CUDA program that keeps its own memory, kernels and stream, and asks symx only for the forces.
//
// A chain of particles with anharmonic springs (Fermi, Pasta, Ulam and Tsingou) takes leapfrog steps. The
// forces are the gradient of the energy. Between the first step and the last, the host neither waits nor
// copies.
#include <cuda_runtime.h>

#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <symx/symx.hpp>
#include <vector>

namespace sx = symx;

namespace {

constexpr int kParticles = 1 << 16;
constexpr int kSteps = 2000;
constexpr int kBlock = 256;
constexpr double kDt = 0.01;

__global__ void advance(double* y, const double* slope, double dt) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] += dt * slope[i];
}

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

double* upload(const std::vector<double>& values) {
  double* on_gpu = nullptr;
  check(cudaMalloc(&on_gpu, values.size() * sizeof(double)));
  check(cudaMemcpy(on_gpu, values.data(), values.size() * sizeof(double), cudaMemcpyHostToDevice));
  return on_gpu;
}

void simulate() {
  if (sx::gpu_count() == 0) throw std::runtime_error("there is no gpu0");
  const sx::Var x = sx::vector<double>("x");
  const sx::Var v = sx::vector<double>("v");
  const sx::Var stretch = roll(x, -1, 0) - x;
  const sx::Var potential = sum(pow(stretch, 2) / 2 + pow(stretch, 4) / 4);
  const sx::Function forces = sx::function({x}, -grad(potential, x), {.flags = "device=gpu"});
  const sx::Function energy = sx::function({x, v}, potential + sum(v * v) / 2, {.flags = "device=gpu"});

  std::vector<double> start(kParticles);
  for (int i = 0; i < kParticles; ++i) start[i] = std::sin(2 * M_PI * i / 16);
  double* positions = upload(start);
  double* velocities = upload(std::vector<double>(kParticles));
  double* force = upload(std::vector<double>(kParticles));
  const auto view = [](double* data) { return sx::Array::view(data, {kParticles}, {}, sx::Device::gpu()); };
  const sx::Array x_view = view(positions), v_view = view(velocities), force_view = view(force);

  cudaStream_t stream = nullptr;
  check(cudaDeviceSynchronize());
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  {
    const sx::OnStream on(stream);
    const double first = energy(x_view, v_view).item<double>();
    const sx::Counters before = sx::counters();
    for (int step = 0; step < kSteps; ++step) {
      advance<<<kParticles / kBlock, kBlock, 0, stream>>>(positions, velocities, kDt / 2);
      forces.into({force_view}, x_view);
      advance<<<kParticles / kBlock, kBlock, 0, stream>>>(velocities, force, kDt);
      advance<<<kParticles / kBlock, kBlock, 0, stream>>>(positions, velocities, kDt / 2);
    }
    check(cudaGetLastError());
    const sx::Counters after = sx::counters();
    const double last = energy(x_view, v_view).item<double>();
    std::printf("device: gpu0\nenergy: %.2f at first, %.2f after %d steps\n", first, last, kSteps);
    std::printf("first particles: %.6f %.6f\n", x_view.to_vector<double>()[1], x_view.to_vector<double>()[2]);
    std::printf("moved during the steps: %lld bytes to the host, %lld to the GPU\n",
                static_cast<long long>(after.bytes_to_host - before.bytes_to_host),
                static_cast<long long>(after.bytes_to_device - before.bytes_to_device));
  }
  check(cudaStreamDestroy(stream));
  for (double* data : {positions, velocities, force}) check(cudaFree(data));
}

}  // namespace

int main() {
  try {
    simulate();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
