// What every example needs as a command: arguments, errors, its default data and a progress bar.
#include "program.hpp"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>

namespace examples {
namespace {

constexpr std::string_view kEraseLine = "\r\033[K";

void print_usage(std::ostream& stream, const Program& program) {
  stream << "usage: " << program.name << ' ' << program.usage << '\n';
  if (program.follows_device_flag) stream << "SYMX_FLAGS=device=gpu runs it on the GPU.\n";
}

}  // namespace

int run_main(int argc, char** argv, const Program& program) try {
  const Arguments arguments(argv + 1, argv + argc);
  if (!arguments.empty() && (arguments[0] == "--help" || arguments[0] == "-h")) {
    print_usage(std::cout, program);
    return 0;
  }
  const auto is_option = [](std::string_view argument) { return argument.starts_with("--"); };
  if (arguments.size() > program.most_arguments || std::ranges::any_of(arguments, is_option)) {
    print_usage(std::cerr, program);
    return 2;
  }
  program.run(arguments);
  return 0;
} catch (const std::exception& error) {
  std::cerr << program.name << ": " << error.what() << '\n';
  return dynamic_cast<const NoGpu*>(&error) ? 77 : 1;
}

std::size_t parse_count(std::string_view text, std::string_view what, std::size_t most, std::size_t least) {
  std::size_t count = 0;
  const char* const stop = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  if (stop != text.data() + text.size() || count < least || count > most) {
    throw std::runtime_error("the number of " + std::string(what) + " must be from " + std::to_string(least) +
                             " to " + std::to_string(most) + ", not '" + std::string(text) + "'");
  }
  return count;
}

void check_error(std::string_view what, double error, double bound) {
  std::ostringstream line;
  line.precision(2);
  line << what << ": " << error << (error <= bound ? ", within " : ", which is not within ") << bound;
  if (!(error <= bound)) throw std::runtime_error(line.str());
  std::cout << line.str() << '\n';
}

// The build puts a copy beside the program. Failing that, the path is from the repository's root.
std::filesystem::path iris_path() {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::path beside = fs::read_symlink("/proc/self/exe", ignored).parent_path() / "data/iris.csv";
  return fs::exists(beside, ignored) ? beside : "examples/data/iris.csv";
}

ProgressBar::ProgressBar(int steps) : steps_(steps), on_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (on_terminal_) std::cerr << kEraseLine;
}

void ProgressBar::show(int steps_done, double loss) {
  constexpr int kWidth = 30;
  const int percent = 100 * steps_done / steps_, filled = kWidth * percent / 100;
  // A terminal takes longer to draw a line than a step takes to run.
  if (!on_terminal_ || percent == percent_shown_) return;
  percent_shown_ = percent;
  std::ostringstream line;
  line << kEraseLine << '[' << std::string(filled, '#') << std::string(kWidth - filled, '.') << "] step "
       << steps_done << " of " << steps_ << ", loss " << loss;
  std::cerr << line.str();
}

}  // namespace examples
