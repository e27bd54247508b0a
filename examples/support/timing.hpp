// Times a call, and an operation on matrices of growing size on the CPU and on a GPU.
#pragma once

#include <symx/function.hpp>

#include <cstdint>
#include <functional>
#include <vector>

namespace examples {

/// The best of several runs after a first, which compiles. Each is timed until every device has finished.
double milliseconds(const std::function<void()>& work);

/// The GPU that the flags choose, or else the first. There must be one.
symx::Device chosen_gpu();

struct Contest {
  symx::Function operation;
  /// Makes the operation's arguments for a size.
  symx::Function make_arguments;
  /// Takes those and then the result, and returns the result's relative error.
  symx::Function measure_error;
  double tolerance;
};

/// Doubles the size up to the largest. Prints the times, and the sizes from which the GPU wins with and
/// without transfers. With no GPU it times the CPU alone. It checks every result on the CPU.
void compare_devices(const Contest& contest, std::size_t largest_size);

}  // namespace examples
