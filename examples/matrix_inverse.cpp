// Times a matrix inverse on the CPU and on a GPU, to show the size from which the GPU is worth its transfers.
#include <symx/symx.hpp>

#include "support/program.hpp"
#include "support/timing.hpp"

namespace sx = symx;
using sx::Var;

namespace {

constexpr std::string_view kUsage =
    "[SIZE]\n"
    "Times the inverse of a float64 matrix on the CPU, and on a GPU with and without transfers.\n"
    "The default is sizes up to 2048.";

constexpr std::size_t kLargestSize = 16384;
constexpr double kTolerance = 1e-12;

void run(const examples::Arguments& arguments) {
  const std::size_t largest =
      examples::parse_count(arguments.empty() ? "2048" : arguments[0], "rows", kLargestSize);

  const Var a = sx::matrix<double>("a"), inverse = sx::matrix<double>("inverse");
  const Var size = sx::scalar<std::int64_t>("size");
  const sx::RandomStream rng(1);
  // The noise has a norm near 2, so this is well conditioned at every size. The flip makes pivoting
  // necessary.
  const Var noise = rng.normal({size, size}, sx::DType::float64) / sqrt(size);
  const Var random_matrix = noise + 4 * flip(eye(size, sx::DType::float64), 0);

  // The matrix must undo what its inverse does to a random vector.
  const Var probe = rng.normal({a.shape(1)}, sx::DType::float64);
  const Var error = vector_norm(matmul(a, matmul(inverse, probe)) - probe) / vector_norm(probe);

  examples::compare_devices({.operation = sx::function({a}, inv(a)),
                             .make_arguments = sx::function({size}, random_matrix),
                             .measure_error = sx::function({a, inverse}, error),
                             .tolerance = kTolerance},
                            largest);
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run_main(argc, argv,
                            {.name = "matrix_inverse",
                             .usage = kUsage,
                             .most_arguments = 1,
                             .run = run,
                             .follows_device_flag = false});
}
