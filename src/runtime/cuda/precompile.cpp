// Compiles all that a program needs on a GPU, without one.
#include "runtime/cuda/backend.hpp"
#include "runtime/cuda/procedure.hpp"

namespace symx::cuda {
namespace {

void precompile_calls(const std::vector<Instruction>& list, int compute_capability,
                      const Settings& settings) {
  for (const Instruction& instruction : list) {
    if (const auto* repeat = std::get_if<Repeat>(&instruction.action)) {
      precompile_calls(repeat->test, compute_capability, settings);
      precompile_calls(repeat->body, compute_capability, settings);
    }
    if (!std::holds_alternative<LibraryCall>(instruction.action)) continue;
    const RoutineCall& call = *std::get<LibraryCall>(instruction.action).routine;
    if (call.kind() <= RoutineSpec::kSvd) compile(batch_source(), compute_capability, settings);
    if (call.kind() <= RoutineSpec::kSolve)
      compile(lu_source(call.cores[0].dtype), compute_capability, settings);
    if (call.kind() == RoutineSpec::kArgsort)
      compile(sort_source(call.cores[0].dtype), compute_capability, settings);
    if (call.kind() == RoutineSpec::kUserOp) check_user_op(call, compute_capability, settings);
  }
}

}  // namespace

void precompile(const Program& program, const Target& target, const Settings& settings) {
  if (!program.source.empty()) compile(split_source(program), target.compute_capability, settings);
  precompile_calls(program.steps, target.compute_capability, settings);
  compile(strided_copy_source(), target.compute_capability, settings);
}

}  // namespace symx::cuda
