// Compiles a program and compares its results with the oracle's.
#include "fuzz/trial.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

#include "core/array.hpp"
#include "core/support.hpp"
#include "runtime/cpu/backend.hpp"
#include "runtime/cpu/threads.hpp"
#include "runtime/cuda/backend.hpp"
#include "runtime/cuda/dry_run.hpp"

namespace fuzz {
namespace {

class PretendedMachine {
 public:
  explicit PretendedMachine(unsigned number)
      : processor_({.least_work = 1,
                    .cache_bytes = 16 << 10 << number % 4,
                    .uncached_bytes = 1 << 10 << 3 * (number % 5),
                    .least_interleaved = number % 7 < 5 ? 0 : 1 << 13}),
        card_(card_for(number)) {}

 private:
  static Target card_for(unsigned number) {
    if (number % 3 == 0)
      return {.is_gpu = true,
              .multiprocessors = 1,
              .compute_capability = 75,
              .resident_threads = 1024,
              .shared_bytes = 64 << 10};
    Target card = cuda::target(0);
    card.multiprocessors = 1 + static_cast<int>(number % 2);
    return card;
  }

  cpu::PretendedProcessor processor_;
  cuda::PretendedCard card_;
};

/// A program's graph, with all that a call needs.
class Instance {
 public:
  Instance(const Program& program, const std::vector<Value>& values)
      : program_(program), values_(values), vars_(values.size()) {
    const auto variables = collect(program.updates, [](const auto& update) { return update.first; });
    for (const int id : program.needed_by(concatenated(program.results(), variables))) {
      const Statement& statement = program.statements[id];
      vars_[id] = statement.operation != nullptr ? program.build(statement, vars_) : leaf_for(statement, id);
    }
    Options options{.flags = program.flags + ",poison=true"};
    if (cpu::target(CpuLevel::automatic).vector_bytes < 32) options.flags += ",cpu_level=auto";
    for (const auto& [variable, next] : program.updates)
      options.updates.emplace_back(shared_.at(variable), vars_[next]);
    function_ = function(inputs_, collect(program.outputs, [&](int id) { return vars_[id]; }), options);
  }

  /// The results of one call from the first state.
  std::vector<Array> call() const {
    for (const auto& [id, variable] : shared_) variable.set_value(values_[id].array);
    for (const auto& [stream, seed] : streams_) stream.seed(seed);
    std::vector<Array> results;
    if (program_.way == Program::kIntoColumns) {
      for (const int id : program_.outputs) results.push_back(column_major_like(values_[id].array));
      function_.call_into(results, arguments_);
    } else {
      const Outputs outputs = (program_.way == Program::kSaved ? reloaded() : function_).call(arguments_);
      for (std::size_t i = 0; i < outputs.count(); ++i) results.push_back(outputs[i]);
    }
    for (const auto& [variable, next] : program_.updates) results.push_back(shared_.at(variable).get_value());
    return results;
  }

 private:
  Var leaf_for(const Statement& statement, int id) {
    const Leaf& leaf = statement.leaf;
    switch (statement.source) {
      case Statement::kShared: return shared_[id] = shared(values_[id].array, "v" + std::to_string(id));
      case Statement::kConstant: return constant(values_[id].array);
      case Statement::kDraw:
        return draw(streams_.emplace_back(RandomStream(leaf.seed), leaf.seed).first, leaf);
      default: break;
    }
    arguments_.push_back(leaf.array(
        storage_, statement.source == Statement::kResidentInput ? current_device() : Device::cpu()));
    return inputs_.emplace_back(statement.source == Statement::kFixedInput
                                    ? input(leaf.dtype, leaf.shape)
                                    : tensor(leaf.dtype, static_cast<int>(leaf.shape.size())));
  }

  static Array column_major_like(const Array& like) {
    const Shape shape = like.shape();
    Shape strides = shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      strides[axis] = axis == 0 ? 1 : strides[axis - 1] * std::max<std::int64_t>(shape[axis - 1], 1);
    return restride(Array::zeros(shape, like.dtype(), current_device()), shape, strides);
  }

  Function reloaded() const {
    const std::filesystem::path path =
        std::filesystem::temp_directory_path() / ("symx-fuzz-" + std::to_string(getpid()));
    function_.save(path);
    Function loaded = load_function(path, {.shared = function_.shared_variables()});
    std::filesystem::remove(path);
    return loaded;
  }

  const Program& program_;
  const std::vector<Value>& values_;
  Vars vars_;
  Vars inputs_;
  std::vector<Array> arguments_;
  std::vector<Array> storage_;
  std::map<int, Shared> shared_;
  std::vector<std::pair<RandomStream, unsigned>> streams_;
  Function function_;
};

}  // namespace

std::string try_program(const Program& program) {
  const std::vector<Value> values = evaluate(program);
  const std::vector<int> results = program.results();
  std::optional<PretendedMachine> machine;
  if (program.machine != 0) machine.emplace(program.machine);
  try {
    const Instance instance(program, values);
    for (int call = 1; call <= 3; ++call) {
      const std::vector<Array> got = instance.call();
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (const std::string difference = find_difference(got[i], values[results[i]]); !difference.empty())
          return fmt::format("v{} in call {}: {}", results[i], call, difference);
      }
    }
  } catch (const std::exception& error) {
    return error.what();
  }
  return {};
}

std::string try_in_child(const Program& program) {
  evaluate(program);
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(try_program(program).empty() ? 0 : 1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFSIGNALED(status) ? fmt::format("it ends by signal {}", WTERMSIG(status))
         : status != 0       ? "it fails"
                             : "";
}

}  // namespace fuzz
