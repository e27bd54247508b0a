// What every example needs as a command: arguments, errors, its default data and a progress bar.
#pragma once

#include <cstddef>
#include <filesystem>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace examples {

using Arguments = std::vector<std::string_view>;

struct Program {
  std::string_view name;
  std::string_view usage;  // what follows the name in the help
  std::size_t most_arguments;
  void (*run)(const Arguments& arguments);
  bool follows_device_flag = true;
};

/// From a program that cannot go on without a GPU.
struct NoGpu : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Returns the exit status: 1 after reporting an exception, 2 for a wrong command line, and for NoGpu 77,
/// which test runners take for a skip.
int run_main(int argc, char** argv, const Program& program);

/// A whole number from `least` to `most`. `what` names it in the error.
std::size_t parse_count(std::string_view text, std::string_view what, std::size_t most,
                        std::size_t least = 1);

/// Prints the error and its bound, or throws if it is not within that.
void check_error(std::string_view what, double error, double bound);

std::filesystem::path iris_path();

/// Draws on standard error if that is a terminal, and erases itself at the end.
class ProgressBar {
 public:
  explicit ProgressBar(int steps);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void show(int steps_done, double loss);

 private:
  int steps_;
  bool on_terminal_;
  int percent_shown_ = -1;
};

}  // namespace examples
