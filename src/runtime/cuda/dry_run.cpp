// Lets a machine without a GPU check that the CUDA source of whatever it runs would compile.
#include "runtime/cuda/dry_run.hpp"

#include <atomic>

#include "runtime/cuda/backend.hpp"

namespace symx::cuda {
namespace {
std::atomic<int> dry_runs = 0;
std::atomic<const Target*> pretended = nullptr;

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
  cuda::precompile(generate(graph, signature, target), target, settings);
}

}  // namespace symx::cuda
