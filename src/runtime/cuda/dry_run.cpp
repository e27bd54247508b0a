// Lets a machine without a GPU check that the CUDA source of whatever it runs would compile.
#include "runtime/cuda/dry_run.hpp"

#include <atomic>

#include "runtime/cuda/procedure.hpp"

namespace symx::cuda {
namespace {
std::atomic<int> dry_runs = 0;
std::atomic<const Target*> pretended = nullptr;

void check_calls(const std::vector<Instruction>& list, int compute_capability, const Settings& settings) {
  for (const Instruction& instruction : list) {
    if (const auto* repeat = std::get_if<Repeat>(&instruction.action)) {
      check_calls(repeat->test, compute_capability, settings);
      check_calls(repeat->body, compute_capability, settings);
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

PretendedCard::PretendedCard(const Target& card) : card_(card) { pretended = &card_; }
PretendedCard::~PretendedCard() { pretended = nullptr; }
const Target* PretendedCard::current() { return pretended; }

DryRun::DryRun() { ++dry_runs; }
DryRun::~DryRun() { --dry_runs; }
bool DryRun::is_on() { return dry_runs > 0; }

void DryRun::check(const Graph& graph, Signature signature, const Settings& settings) {
  for (std::size_t i = 0; i < graph.variables.size(); ++i) {
    Layout& layout = signature.variables[i];
    const Node& variable = node_of(graph.variables[i]);
    layout.by_value =
        (variable.is_one_of<Input>() || variable.is_stream()) && element_count(layout.binding.shape) == 1;
  }
  const Target target = target_of(Device::gpu(), settings);
  const Program program = generate(graph, signature, target);
  if (!program.source.empty()) compile(split_source(program), target.compute_capability, settings);
  check_calls(program.steps, target.compute_capability, settings);
}

}  // namespace symx::cuda
