// The differential fuzzer. SYMX_FLAGS chooses the device.
#include <fmt/core.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <fstream>

#include "core/support.hpp"
#include "fuzz/generate.hpp"
#include "fuzz/trial.hpp"
#include "runtime/cuda/dry_run.hpp"

namespace fuzz {
namespace {

struct Request {
  std::uint64_t first = 1;
  std::uint64_t count = 100;
  int most_operations = 9;
  std::filesystem::path folder = ".";
  std::filesystem::path examples;
  bool forks = false;
  bool shrinks = true;
  bool compiles_cuda = false;
};

std::array<char, 80> last_words{};

void die(int signal) {
  [[maybe_unused]] const auto written =
      write(STDERR_FILENO, last_words.data(), std::strlen(last_words.data()));
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

/// How often each schedule and library call ran, in the programs that were profiled.
void print_coverage() {
  std::map<std::string, std::int64_t> counts;
  for (const ProfileEntry& entry : profile_entries()) {
    const std::size_t start = entry.kind == ProfileEntry::Kind::kernel ? entry.name.rfind(": ") + 2 : 0;
    std::string name = entry.name.substr(start, entry.name.find_first_of(",:0123456789", start) - start);
    if (entry.kind == ProfileEntry::Kind::kernel || entry.kind == ProfileEntry::Kind::library)
      counts[name] += entry.count;
  }
  reset_profile();
  fmt::print("in the profiled ones: {}\n", join(collect(counts, [](const auto& count) {
               return fmt::format("{} x{}", count.first, count.second);
             })));
}

int hunt(const Request& request) {
  const Trial trial = request.forks ? try_in_child : try_program;
  std::optional<cuda::DryRun> dry_run;
  if (request.compiles_cuda) dry_run.emplace();
  int failures = 0;
  std::size_t statements = 0;
  for (std::uint64_t seed = request.first; seed < request.first + request.count; ++seed) {
    std::snprintf(last_words.data(), last_words.size(), "seed %s: it crashed. --fork will shrink it.\n",
                  std::to_string(seed).c_str());
    Program program = generate(seed, request.most_operations);
    statements += program.statements.size();
    if (trial(program).empty()) continue;
    ++failures;
    if (request.shrinks) program = shrink(program, trial);
    const std::filesystem::path path = request.folder / fmt::format("failure_{}.cpp", seed);
    std::ofstream(path) << to_cpp(program);
    fmt::print("seed {}: {}\n  see {}\n", seed, trial(program), path.string());
    std::fflush(stdout);
  }
  fmt::print("{} programs of {} statements on {}: {} failed\n", request.count, statements,
             to_string(current_device()), failures);
  print_coverage();
  return failures > 0 ? 1 : 0;
}

/// For numpy_oracle.py: the operands and the interpreter's result of single operations, and a line about
/// each.
int write_examples(const Request& request) {
  std::map<std::string, Array> arrays;
  std::ofstream lines(request.examples / "examples.txt");
  int number = 0;
  for (const Operation& operation : operations()) {
    for (std::uint64_t found = 0, tries = 0;
         !operation.numpy.empty() && found < request.count && tries < 100 * request.count; ++tries) {
      const std::optional<Program> program =
          generate_example(operation, hash_combine(request.first + tries, number));
      if (!program) continue;
      const std::vector<Value> values = evaluate(*program);
      const Statement& statement = program->statements.back();
      for (std::size_t k = 0; k < statement.operands.size(); ++k)
        arrays[fmt::format("{}{}", "abc"[k], number)] = values[statement.operands[k]].array;
      arrays[fmt::format("y{}", number)] = values.back().array;
      const auto& [p, q, n, t, e] = statement.parameters;
      lines << fmt::format("{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n", number++, operation.numpy, values.back().error,
                           p, q, n, to_string(t), static_cast<int>(e));
      ++found;
    }
  }
  save_npz(request.examples / "examples.npz", arrays);
  return 0;
}

}  // namespace
}  // namespace fuzz

int main(int argc, char** argv) try {
  fuzz::Request request;
  CLI::App app("Compiles random programs, checks their results, and shrinks each that fails to a C++ file.");
  app.add_option("--seed", request.first, "The first program's");
  app.add_option("--count", request.count, "Of programs, or of examples for each operation");
  app.add_option("--size", request.most_operations, "The most operations in a program")
      ->check(CLI::Range(1, 100));
  app.add_option("--folder", request.folder, "For the files")->check(CLI::ExistingDirectory);
  app.add_flag("--fork", request.forks, "Try each in a child process, to shrink a crash or a hang");
  app.add_flag("!--no-shrink", request.shrinks, "Print failures as they are");
  app.add_flag("--cuda", request.compiles_cuda, "Also compile each plan as CUDA, which needs no GPU");
  app.add_option("--examples", request.examples, "Instead, write examples for numpy_oracle.py to this folder")
      ->check(CLI::ExistingDirectory);
  CLI11_PARSE(app, argc, argv);
  for (const int signal : {SIGABRT, SIGFPE, SIGILL, SIGSEGV, SIGBUS}) {
    if (const auto before = std::signal(signal, fuzz::die); before != SIG_DFL) std::signal(signal, before);
  }
  return request.examples.empty() ? fuzz::hunt(request) : fuzz::write_examples(request);
} catch (const std::exception& error) {
  std::fprintf(stderr, "symx_fuzz: %s\n", error.what());
  return 2;
}
