// Prepares a program for a device.
#include "runtime/plan.hpp"

#include <algorithm>
#include <numeric>

#include "core/support.hpp"

namespace symx {
namespace {

/// Of a loop, in one replay. More would save little, and cost time to record and to patch.
constexpr std::int64_t kUnrolledCalls = 64;

/// The number of steps after which all addresses are back, or 0 if that is very many.
std::int64_t period_of(const std::vector<Transfer>& rotation) {
  std::int64_t period = 1;
  for (const Transfer& start : rotation) {
    std::int64_t length = 1;
    for (BufferId id = start.from; id != start.to; ++length)
      id = std::find_if(rotation.begin(), rotation.end(), [&](const Transfer& move) {
             return move.to == id;
           })->from;
    period = period > 1 << 20 ? 0 : std::lcm(period, length);
  }
  return period;
}

bool is_one_small_launch(const std::vector<Instruction>& steps) {
  const Launch* launch = steps.size() == 1 ? std::get_if<Launch>(&steps[0].action) : nullptr;
  return launch != nullptr && launch->tasks <= 8;
}

}  // namespace

Plan::Plan(Program program, std::optional<Itinerary> itinerary, Backend& backend, const Settings& settings,
           const ConstantPlacer& place)
    : program_(std::move(program)),
      itinerary_(std::move(itinerary)),
      backend_(backend),
      arena_(lay_out_arena(program_)),
      is_tiny_(is_one_small_launch(program_.steps)) {
  if (!program_.source.empty()) module_ = backend.load(program_, settings);
  prepare_libraries(program_.steps, settings);
  program_.source = std::string();
  for (Buffer& buffer : program_.buffers) {
    if (buffer.role == Buffer::kConstant) buffer.constant = place(buffer.constant);
  }
  schedule(program_.steps);
}

bool Plan::needs_host(const Instruction& instruction) const {
  const auto* faults = std::get_if<Faults>(&instruction.action);
  const auto* call = std::get_if<LibraryCall>(&instruction.action);
  return !instruction.gates.empty() || instruction.communicates() ||
         std::holds_alternative<Repeat>(instruction.action) ||
         (faults != nullptr && faults->action == Faults::kReport) ||
         (call != nullptr && !procedures_.at(call)->can_be_replayed());
}

void Plan::prepare_libraries(const std::vector<Instruction>& list, const Settings& settings) {
  for (const Instruction& instruction : list) {
    if (std::holds_alternative<BlasProduct>(instruction.action)) backend_.prepare_blas();
    if (const auto* call = std::get_if<LibraryCall>(&instruction.action);
        call != nullptr && !instruction.communicates())
      procedures_[call] = backend_.prepare(*call->routine, settings);
    if (const auto* repeat = std::get_if<Repeat>(&instruction.action)) {
      prepare_libraries(repeat->test, settings);
      prepare_libraries(repeat->body, settings);
    }
  }
}

void Plan::schedule(const std::vector<Instruction>& list) {
  for (const Instruction& instruction : list) {
    const auto* launch = std::get_if<Launch>(&instruction.action);
    if (launch != nullptr && launch->scratch_bytes > 0) launches_with_scratch_.push_back(launch);
    if (const auto* repeat = std::get_if<Repeat>(&instruction.action)) schedule(*repeat);
  }
  for (auto first = list.begin(); first != list.end();) {
    const auto end =
        std::find_if(first, list.end(), [&](const Instruction& each) { return needs_host(each); });
    Stretch stretch{static_cast<std::size_t>(end - first),
                    end - first > 1 ? backend_.make_replayer(module_.get()) : nullptr};
    if (stretch.replayer) stretches_[&*first] = std::move(stretch);
    first = end == first ? end + 1 : end;
  }
}

void Plan::schedule(const Repeat& repeat) {
  schedule(repeat.test);
  schedule(repeat.body);
  LoopSchedule& loop = loops_[&repeat];
  loop.period = period_of(repeat.rotation);
  const auto is_product = [](const Instruction& each) {
    return std::holds_alternative<BlasProduct>(each.action);
  };
  loop.calls_library = std::any_of(repeat.body.begin(), repeat.body.end(), is_product);
  const bool is_plain = repeat.test.empty() && !repeat.body.empty() &&
                        std::none_of(repeat.body.begin(), repeat.body.end(),
                                     [&](const Instruction& each) { return needs_host(each); });
  if (is_plain && loop.period > 0 && loop.period <= kUnrolledCalls) {
    loop.unrolled = round_up(ceil_div(kUnrolledCalls, std::ssize(repeat.body)), loop.period);
    loop.replayer = backend_.make_replayer(module_.get());
    loop.is_a_cycle = !loop.replayer && std::ranges::all_of(repeat.body, [](const Instruction& each) {
      return std::holds_alternative<Launch>(each.action);
    });
  }
}

}  // namespace symx
