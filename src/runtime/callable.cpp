// One call, from its arguments to its results and updates.
#include "runtime/callable.hpp"

#include <algorithm>

#include "core/float_scope.hpp"
#include "core/support.hpp"
#include "graph/interpreter.hpp"
#include "graph/ops/print.hpp"
#include "graph/ops/random.hpp"
#include "runtime/borrowed.hpp"
#include "runtime/nan_guard.hpp"
#include "runtime/profile/recorder.hpp"
#include "runtime/self_check.hpp"
#include "runtime/transfer.hpp"

namespace symx {

using detail::ArrayAccess;
using detail::ArrayState;
using detail::Callable;

class Callable::Call {
 public:
  Call(const Callable& callable, Arguments arguments, CallMemory& memory, Agreement* agreement = nullptr)
      : callable_(callable),
        agreement_(agreement),
        definition_(callable.definition_),
        settings_(callable.settings()),
        device_(device_of(*settings_)),
        locks_(&memory),
        variables_(bind_arguments(definition_, arguments, *settings_, &memory)),
        results_(definition_.graph.results.size(), &memory),
        overwrites_(definition_.graph.results.size()) {
    std::fill(overwrites_.begin(), overwrites_.end(), Signature::kNothing);
    if (agreement != nullptr && agreement->most_taped_states()) {
      auto agreed = std::make_shared<Settings>(*settings_);
      agreed->most_taped_states = *agreement->most_taped_states();
      settings_ = std::move(agreed);
    }
    // A check of the results comes after the kernels, and must still be able to leave everything as it was.
    if (settings_->mode != Mode::debug) {
      std::copy(definition_.updated.begin(), definition_.updated.end(),
                overwrites_.begin() + definition_.output_count);
    }
  }

  /// Returns the outputs, unless they go to destinations.
  std::vector<Array> run(Destinations* destinations) {
    const PrintLog log;
    const auto profiled =
        settings_->profiles() ? std::make_unique<ProfiledCall>(definition_.origin, *settings_) : nullptr;
    bind_shared(true);
    route(destinations);
    if (destinations != nullptr) destinations->prepare(*settings_);
    if (borrowed_) borrowed_->prepare(*settings_);
    interprets() ? interpret_for(destinations) : execute(destinations);
    if (settings_->mode == Mode::debug)
      check_results({definition_, callable_.flags_, *settings_, variables_on_host(), agreement_}, results_);
    if (agreement_ != nullptr && (interprets() || settings_->mode == Mode::debug)) agreement_->close();

    if (borrowed_) borrowed_->stage(results_);
    for (std::size_t i = 0; destinations != nullptr && i < definition_.output_count; ++i) {
      if (results_[i].size() > 0) destinations->deliver(i, results_[i]);
    }
    if (borrowed_) borrowed_->deliver(results_);
    commit();
    const auto first = std::make_move_iterator(results_.begin());
    return {first, destinations != nullptr ? first : first + definition_.output_count};
  }

  /// For looking at the plan without running it.
  CallSite inspect(Destinations* destinations = nullptr) {
    bind_shared(false);
    route(destinations);
    return site();
  }

  bool interprets() const { return settings_->mode == Mode::reference || settings_->mode == Mode::nan_guard; }

 private:
  CallSite site() { return {variables_, overwrites_, device_, *settings_, orders_}; }

  /// Decides which results are written straight to where they belong.
  void route(Destinations* destinations) {
    if (callable_.borrows_) borrowed_.emplace(definition_, variables_, destinations);
    if (settings_->mode == Mode::debug || interprets()) return;
    if (borrowed_) borrowed_->route(device_, overwrites_);
    if (destinations != nullptr) destinations->reorder();
    if ((destinations != nullptr && destinations->needs_staging(device_)) ||
        (borrowed_ && borrowed_->needs_staging(device_)))
      std::fill(overwrites_.begin(), overwrites_.end(), Signature::kNothing);
    if (destinations == nullptr) return;
    orders_ = destinations->orders();
    const std::size_t users_own = borrowed_ ? variables_.size() : definition_.input_count;
    destinations->route(std::span(variables_).first(users_own), device_, overwrites_);
  }

  /// Takes all the shared values at one moment, and keeps the locks of those that may change.
  void bind_shared(bool move_to_device) {
    if (callable_.cells_.empty()) return;
    locks_.reserve(callable_.cells_.size());
    for (const Cell& entry : callable_.cells_) locks_.emplace_back(entry.cell->mutex);
    for (std::size_t i = definition_.input_count; i < definition_.graph.variables.size(); ++i) {
      const Var& variable = definition_.graph.variables[i];
      SharedCell& cell = cell_of(variable);
      Array& value = cell.value;
      if (move_to_device && value.device() != device_ && !cell.stream && !cell.is_borrowed)
        value = value.to(device_);
      variables_.emplace_back(view_of(value), node_of(variable), value);
    }
    for (std::size_t i = 0; i < locks_.size(); ++i) {
      if (!callable_.cells_[i].stays_locked) locks_[i].unlock();
    }
  }

  /// A reader on another thread may still hold the value, which then must not change under it.
  void take_sole_ownership(int variable) {
    const Node& node = node_of(definition_.graph.variables[variable]);
    Array& value = cell_of(definition_.graph.variables[variable]).value;
    variables_[variable] = Bound(view_of(value), node);
    if (detail::ArrayAccess::is_unique(value)) return;
    value = copy_to(view_of(value), device_);
    variables_[variable] = Bound(view_of(value), node);
  }

  /// A result that is already where it belongs is left empty.
  void execute(const Destinations* destinations) {
    const std::shared_ptr<const PlacedPlan> placed = callable_.planner_.plan_for(site());
    const Plan* plan = placed->plan.get();
    SmallBuffer<std::byte*> addresses(plan->buffer_count());
    std::fill(addresses.begin(), addresses.end(), nullptr);
    for (std::size_t i = 0; i < results_.size(); ++i) {
      const Program::Result& result = plan->results()[i];
      const bool is_output = i < definition_.output_count;
      if (is_output && destinations != nullptr) destinations->check_shape(i, result.shape);
      if (!is_output && borrowed_) borrowed_->check_shape(i, result.shape);
      if (plan->is_in_place(result)) {
        if (is_output || cell_of(definition_.graph.variables[result.buffer]).is_borrowed) continue;
        take_sole_ownership(result.buffer);
        results_[i] = cell_of(definition_.graph.variables[result.buffer]).value;
        continue;
      }
      std::byte*& address = addresses[result.buffer];
      address = is_output && destinations != nullptr ? destinations->direct_address(i) : nullptr;
      if (address != nullptr) continue;
      results_[i] = allocate(result.dtype, result.shape, plan->backend().memory());
      address = view_of(results_[i]).data;
    }
    MemoryPool* const mapped = plan->is_tiny() ? plan->backend().mapped_memory() : nullptr;
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      variables_[i].move_to(device_, mapped);
      addresses[i] = variables_[i].data();
    }
    plan->run(addresses, placed->offsets, *settings_, agreement_);
  }

  std::vector<Array> variables_on_host() const {
    return collect(variables_, [](const Bound& value) { return value.on_host(); });
  }

  void interpret_for(const Destinations* destinations) {
    const bool guards = settings_->mode == Mode::nan_guard;
    // The planner vouches for a graph from a file, and checks the shapes of nodes that stabilising drops.
    if (definition_.is_loaded || guards) callable_.planner_.result_shapes(site());
    const std::vector<Array> results =
        interpret(guards ? with_stable_forms(definition_.graph, *settings_) : definition_.graph,
                  variables_on_host(), *settings_, guards ? guard_against_nan : Observer(), agreement_);
    for (std::size_t i = definition_.output_count; borrowed_ && i < results.size(); ++i)
      borrowed_->check_shape(i, results[i].shape());
    for (std::size_t i = 0; destinations != nullptr && i < definition_.output_count; ++i) {
      destinations->check_shape(i, results[i].shape());
    }
    for (std::size_t i = 0; i < results.size(); ++i) results_[i] = copy_to(view_of(results[i]), device_);
  }

  void commit() noexcept {
    for (std::size_t i = 0; i < definition_.updated.size(); ++i) {
      const Node& variable = node_of(definition_.graph.variables[definition_.updated[i]]);
      SharedCell& cell = *variable.as<SharedValue>()->cell;
      if (!cell.is_borrowed) cell.value = std::move(results_[definition_.output_count + i]);
    }
    for (const Cell& entry : callable_.cells_) {
      if (entry.updated && entry.cell->stream) advance_stream(*entry.cell);
    }
  }

  ForkDelay delay_;
  FloatScope float_scope_;
  const Callable& callable_;
  Agreement* agreement_;
  const Definition& definition_;
  std::shared_ptr<const Settings> settings_;
  Device device_;
  std::pmr::vector<std::unique_lock<std::mutex>> locks_;
  std::pmr::vector<Bound> variables_;
  std::pmr::vector<Array> results_;
  SmallBuffer<int> overwrites_;
  std::span<const Shape> orders_;
  std::optional<BorrowedUpdates> borrowed_;
};

Callable::Callable(Definition definition, std::string flags, std::string_view overrides)
    : definition_(std::move(definition)),
      own_flags_(std::move(flags)),
      flags_(join_flags(own_flags_, overrides)),
      planner_(definition_) {
  std::vector<bool> updated(definition_.graph.variables.size());
  for (const int variable : definition_.updated) updated[variable] = true;
  for (std::size_t i = definition_.input_count; i < updated.size(); ++i) {
    const Var& variable = definition_.graph.variables[i];
    SharedCell& cell = cell_of(variable);
    const bool changes = updated[i] || node_of(variable).is_stream();
    cells_.push_back(
        {&cell, changes, changes || (cell.is_borrowed && ArrayAccess::state(cell.value).writable)});
    borrows_ |= cell.is_borrowed;
  }
  std::sort(cells_.begin(), cells_.end(),
            [](const Cell& a, const Cell& b) { return std::less()(a.cell, b.cell); });
}

std::shared_ptr<const Settings> Callable::settings() const {
  const std::shared_ptr<const Settings>& outer = current_settings();
  if (flags_.empty()) return outer;
  const std::lock_guard lock(settings_mutex_);
  if (outer != last_outer_) {
    last_own_ = std::make_shared<Settings>(with_flags(*outer, flags_, "Options::flags"));
    last_outer_ = outer;
  }
  return last_own_;
}

template <class F>
auto Callable::with_ranks(const F& call) const {
  if (!definition_.ranks) return call(nullptr);
  const ForkDelay delay;
  Agreement agreement(*definition_.ranks, definition_.origin);
  for (;;) {
    try {
      return call(&agreement);
    } catch (const TapesDiffer&) {
      continue;
    } catch (...) {
      agreement.abandon();
    }
  }
}

Outputs Callable::call(Arguments arguments) const {
  return with_ranks([&](Agreement* agreement) {
    CallMemory memory;
    return Outputs(Call(*this, arguments, memory, agreement).run(nullptr));
  });
}

Destinations Callable::places_of(std::span<const Destination> destinations, CallMemory& memory) const {
  std::pmr::vector<Destinations::Place> list(&memory);
  list.reserve(destinations.size());
  for (const Destination& destination : destinations) {
    const ArrayState& state = ArrayAccess::state(destination.array_);
    list.push_back({state.view, state.writable, destination.flat_});
  }
  return {definition_, std::move(list)};
}

void Callable::call_into(std::span<const Destination> destinations, Arguments arguments) const {
  with_ranks([&](Agreement* agreement) {
    CallMemory memory;
    Destinations places = places_of(destinations, memory);
    Call(*this, arguments, memory, agreement).run(&places);
  });
  for (const Destination& destination : destinations) {
    if (destination.packed_ != nullptr) *destination.packed_ = destination.array_.to_vector<bool>();
  }
}

void Callable::compile(std::span<const Destination> destinations, Arguments arguments) const {
  CallMemory memory;
  std::optional<Destinations> places;
  if (!destinations.empty()) places.emplace(places_of(destinations, memory));
  Call call(*this, arguments, memory);
  if (!call.interprets()) planner_.precompile(call.inspect(places ? &*places : nullptr));
}

std::vector<Shape> Callable::output_shapes(Arguments arguments) const {
  CallMemory memory;
  std::vector<Shape> shapes = planner_.result_shapes(Call(*this, arguments, memory).inspect());
  shapes.resize(definition_.output_count);
  return shapes;
}

std::vector<Callable::State> Callable::snapshot() const {
  const ForkDelay delay;
  const auto locks = collect(cells_, [](const Cell& entry) { return std::unique_lock(entry.cell->mutex); });
  return collect(
      std::span(definition_.graph.variables).subspan(definition_.input_count), [](const Var& variable) {
        const SharedCell& cell = cell_of(variable);
        if (cell.stream) return State{{}, cell.stream};
        return State{cell.is_borrowed ? copy_to(view_of(cell.value), Device::cpu()) : cell.value, {}};
      });
}

std::string Callable::explain(Arguments arguments) const {
  CallMemory memory;
  return planner_.explain(Call(*this, arguments, memory).inspect());
}
std::string Callable::source(Arguments arguments) const {
  CallMemory memory;
  return planner_.source(Call(*this, arguments, memory).inspect());
}

std::string Callable::dot(Arguments arguments) const {
  CallMemory memory;
  return planner_.dot(Call(*this, arguments, memory).inspect());
}

}  // namespace symx
