// Times a matrix product on the CPU and on a GPU, to show the size from which the GPU is worth its transfers.
#include <symx/symx.hpp>

#include "support/program.hpp"
#include "support/timing.hpp"

namespace sx = symx;
using sx::Var;

namespace {

constexpr std::string_view kUsage =
    "[SIZE]\n"
    "Times the product of two float32 matrices on the CPU, and on a GPU with and without transfers.\n"
    "The default is sizes up to 2048.";

constexpr std::size_t kLargestSize = 16384;
// Rounding gives about float32's epsilon times the root of the size.
constexpr double kTolerance = 2e-5;

void run(const examples::Arguments& arguments) {
  const std::size_t largest =
      examples::parse_count(arguments.empty() ? "2048" : arguments[0], "rows", kLargestSize);

  const Var a = sx::matrix<float>("a"), b = sx::matrix<float>("b"), product = sx::matrix<float>("product");
  const Var size = sx::scalar<std::int64_t>("size");
  const sx::RandomStream rng(1);
  const auto random_matrix = [&] { return rng.normal({size, size}, sx::DType::float32); };

  // Freivalds's check: both sides times a random vector, which costs no second product.
  const Var probe = rng.normal({b.shape(1)}, sx::DType::float64), expected = matmul(a, matmul(b, probe));
  const Var error = vector_norm(matmul(product, probe) - expected) / vector_norm(expected);

  examples::compare_devices({.operation = sx::function({a, b}, matmul(a, b)),
                             .make_arguments = sx::function({size}, {random_matrix(), random_matrix()}),
                             .measure_error = sx::function({a, b, product}, error),
                             .tolerance = kTolerance},
                            largest);
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run_main(argc, argv,
                            {.name = "matrix_product",
                             .usage = kUsage,
                             .most_arguments = 1,
                             .run = run,
                             .follows_device_flag = false});
}
