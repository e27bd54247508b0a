// Finds or makes the plan for a call.
#include "runtime/planner.hpp"

#include <algorithm>

#include "core/support.hpp"
#include "graph/control/passes.hpp"
#include "graph/untrusted/untrusted.hpp"
#include "runtime/cuda/dry_run.hpp"
#include "runtime/profile/recorder.hpp"
#include "runtime/slow_notice.hpp"

namespace symx {
namespace {

constexpr std::size_t kMostPlans = 256;
constexpr std::size_t kMostPlacedPlans = 4096;  // enough for an epoch of minibatches, which share one plan
constexpr std::size_t kMostVariedScales = 4;

template <class... P>
bool has_any(const Graph& graph) {
  const Vars nodes = topological_order(graph.results);
  return std::any_of(nodes.begin(), nodes.end(),
                     [](const Var& var) { return node_of(var).is_one_of<P...>(); });
}

Graph reordered(Graph graph, std::span<const Shape> orders) {
  for (std::size_t i = 0; i < orders.size(); ++i) {
    const OriginScope scope(node_of(graph.results[i]).origin);
    if (!orders[i].empty()) graph.results[i] = make_node(Permute{orders[i]}, {graph.results[i]});
  }
  return graph;
}

std::string explain_memory(const Program& program) {
  std::int64_t result_bytes = 0;
  int in_place = 0;
  for (const Program::Result& result : program.results) {
    const Buffer& buffer = program.buffers[result.buffer];
    if (buffer.role == Buffer::kVariable) {
      ++in_place;
    } else {
      result_bytes += buffer.size_bytes();
    }
  }
  return fmt::format("Memory: {} bytes of results, {} bytes of temporaries, {} updated in place\n",
                     result_bytes, lay_out_arena(program).size_bytes, in_place);
}

}  // namespace

Planner::Planner(const Definition& definition)
    : graph_(definition.graph),
      origin_(definition.origin),
      ranks_(definition.ranks.get()),
      is_loaded_(definition.is_loaded),
      needs_(find_needs(graph_)),
      has_moving_values_(contains(needs_, Need::moving)),
      has_products_(has_any<Contract, Routine>(graph_)),
      has_routines_(has_products_ && has_any<Routine>(graph_)) {}

std::size_t Planner::KeyHash::operator()(const Key& key) const {
  std::size_t hash = 0;
  for (const std::int64_t word : key) hash = hash * 0x9E3779B97F4A7C15 + word;
  return hash;
}

Planner::Key Planner::key_of(const CallSite& call, Need least, CallMemory& memory) const {
  const Settings& settings = call.settings;
  Key key(&memory);
  key.reserve(9 + call.overwrites.size() + 6 * call.variables.size());
  key = {call.device.ordinal(),
         std::int64_t{settings.gpu_arch} << 32 | static_cast<int>(settings.mode) |
             static_cast<int>(settings.math) << 8 | static_cast<int>(settings.cpu_level) << 16 |
             settings.clamp_bounds << 24 | settings.deterministic << 25 | settings.nan_on_singular << 26,
         settings.max_rewrites,
         settings.max_fusions,
         settings.tape_bytes,
         settings.most_taped_states,
         settings.cxx.empty() ? 0 : static_cast<std::int64_t>(std::hash<std::string>()(settings.cxx))};
  for (const int variable : call.overwrites) key.push_back(variable);
  key.push_back(std::ssize(call.orders));
  for (const Shape& order : call.orders) {
    key.push_back(std::ssize(order));
    key.insert(key.end(), order.begin(), order.end());
  }
  for (std::size_t i = 0; i < call.variables.size(); ++i) {
    const Bound& value = call.variables[i];
    const bool copied = value.must_be_copied(call.device);
    key.push_back(copied | value.is_aligned(call.device) << 1 | value.travels_by_value(call.device) << 2 |
                  (has_products_ && value.can_scale()) << 3);
    for (const std::int64_t extent : value.shape()) key.push_back(extent);
    for (const std::int64_t stride : value.strides_in_place()) key.push_back(copied ? 0 : stride);
    if (needs_[i] < least) continue;
    const Scalar scalar = value.scalar();
    key.insert(key.end(), scalar.bits().begin(), scalar.bits().end());
  }
  return key;
}

Signature Planner::signature_of(const CallSite& call) const {
  Signature signature{.overwrites = {call.overwrites.begin(), call.overwrites.end()},
                      .has_ranks = ranks_ != nullptr};
  for (std::size_t i = 0; i < call.variables.size(); ++i) {
    const Bound& value = call.variables[i];
    signature.variables.push_back({
        .binding = {value.shape(), needs_[i] != Need::nothing ? std::optional(value.scalar()) : std::nullopt,
                    needs_[i] == Need::moving},
        .strides =
            value.must_be_copied(call.device) ? row_major_strides(value.shape()) : value.strides_in_place(),
        .aligned = value.is_aligned(call.device),
        .by_value = value.travels_by_value(call.device),
        .can_scale = has_products_ && value.can_scale(),
    });
  }
  return signature;
}

// Shapes are checked on the graph as the user wrote it, so no check leaves with a node that is optimised
// away.
std::optional<Graph> Planner::check(const std::vector<Binding>& bindings, const Settings& settings) const {
  std::optional<Graph> deferring = check_shapes(graph_, bindings, settings.clamp_bounds);
  if (is_loaded_) check_ranges(deferring.value_or(graph_), bindings, settings.clamp_bounds);
  return deferring;
}

Planner::Prepared Planner::prepare(const CallSite& call) {
  Signature signature = signature_of(call);
  const std::vector<Binding> bindings = signature.bindings();
  const std::optional<Graph> deferring = check(bindings, call.settings);
  Optimized result =
      deferring || has_routines_ || !call.orders.empty()
          ? optimize(reordered(deferring.value_or(graph_), call.orders), call.settings, &bindings)
          : optimized(call.settings);
  if (!result.has_loops) return {std::move(signature), std::move(result), deferring.has_value()};
  const Taped taped = plan_loops(result.graph, bindings, call.settings);
  result.graph.set_roots(taped.roots);
  return {std::move(signature), std::move(result), deferring.has_value(), taped.taping};
}

const Optimized& Planner::optimized(const Settings& settings) {
  const std::lock_guard lock(preparing_mutex_);
  const std::tuple key(settings.mode, settings.math, settings.max_rewrites);
  const auto found = optimized_.find(key);
  return found != optimized_.end() ? found->second : optimized_[key] = optimize(graph_, settings);
}

Array Planner::place_constant(const Array& constant, Device device) {
  const std::lock_guard lock(preparing_mutex_);
  const std::pair key(view_of(constant).data, device.ordinal());
  const auto found = placed_constants_.find(key);
  return found != placed_constants_.end() ? found->second : placed_constants_[key] = constant.to(device);
}

std::shared_ptr<const Plan> Planner::make_plan(const CallSite& call, const Prepared& prepared) {
  Backend& backend = backend_of(call.device);
  backend.check_target(call.settings);
  Program program = [&] {
    const Stopwatch watch(Activity::plan, "generate code");
    return prepared.generate(call, Explain::no);
  }();
  std::optional<Itinerary> itinerary;
  if (ranks_ != nullptr)
    itinerary.emplace(program, *ranks_, call.device, call.settings.mode, prepared.optimized.graph,
                      prepared.taping);
  const Stopwatch watch(Activity::compile, "compile and load");
  auto plan = std::make_shared<const Plan>(
      std::move(program), std::move(itinerary), backend, call.settings,
      [&](const Array& constant) { return place_constant(constant, call.device); });
  if (cuda::DryRun::is_on() && !call.device.is_gpu())
    cuda::DryRun::check(prepared.optimized.graph, prepared.signature, call.settings);
  return plan;
}

PlacedPlan Planner::place_plan(const CallSite& call) {
  const Prepared prepared = [&] {
    const Stopwatch watch(Activity::plan, "optimise");
    return prepare(call);
  }();
  if (!has_moving_values_) return {make_plan(call, prepared)};
  const CallShapes shapes(prepared.optimized.graph, prepared.signature.bindings(),
                          call.settings.clamp_bounds);
  if (prepared.defers_errors) return {make_plan(call, prepared), shapes.offsets()};
  CallMemory memory;
  Key key = key_of(call, Need::extents, memory);
  key.insert(key.end(), shapes.assumptions().begin(), shapes.assumptions().end());
  std::unique_lock lock(plans_mutex_);
  std::shared_ptr<const Plan> plan = by_assumptions_[key].lock();
  if (!plan) {
    std::erase_if(by_assumptions_, [](const auto& entry) { return entry.second.expired(); });
    lock.unlock();
    plan = make_plan(call, prepared);
    lock.lock();
    by_assumptions_[key] = plan;
  }
  return {std::move(plan), shapes.offsets()};
}

std::shared_ptr<const PlacedPlan> Planner::plan_for(const CallSite& call) {
  CallMemory memory;
  const Key key = key_of(call, Need::moving, memory);
  {
    const std::lock_guard lock(plans_mutex_);
    // Most calls are like the last, and hashing would be a fifteenth of a small one.
    if (!by_age_.empty() && *by_age_.front().key == key) return by_age_.front().plan;
    if (const auto found = plans_.find(key); found != plans_.end()) {
      by_age_.splice(by_age_.begin(), by_age_, found->second);
      return found->second->plan;
    }
  }
  const SlowNotice notice(origin_);
  // Unlocked, so that calls with other shapes go on while this one compiles.
  auto plan = std::make_shared<const PlacedPlan>(place_plan(call));

  const std::lock_guard lock(plans_mutex_);
  std::list<Entry> entry{{nullptr, plan}};
  if (const auto [place, is_new] = plans_.try_emplace(key, entry.begin()); is_new) {
    entry.front().key = &place->first;
    by_age_.splice(by_age_.begin(), entry);
  }
  if (plans_.size() > (has_moving_values_ ? kMostPlacedPlans : kMostPlans)) {
    plans_.erase(plans_.find(*by_age_.back().key));
    by_age_.pop_back();
  }
  return plan;
}

// A product takes a scalar for its scale only while that is finite and not 0, and a later call's may be
// either.
void Planner::precompile(const CallSite& call) {
  const SlowNotice notice(origin_);
  Prepared prepared = prepare(call);
  std::vector<bool*> scales;
  for (std::size_t i = 0; has_products_ && i < call.variables.size(); ++i) {
    if (call.variables[i].is_host_scalar())
      *scales.emplace_back(&prepared.signature.variables[i].can_scale) = true;
  }
  const std::string usual = prepared.generate(call, Explain::no).source;
  std::erase_if(scales, [&](bool* can_scale) {
    *can_scale = false;
    const bool matters = prepared.generate(call, Explain::no).source != usual;
    *can_scale = true;
    return !matters;
  });
  const auto store = [&] {
    symx::precompile(prepared.generate(call, Explain::no), target_of(call.device, call.settings),
                     call.settings);
  };
  const std::size_t varied = std::min(scales.size(), kMostVariedScales);
  for (unsigned choice = 0; choice < 1U << varied; ++choice) {
    for (std::size_t k = 0; k < varied; ++k) *scales[k] = (choice >> k & 1) == 0;
    store();
  }
  if (varied == scales.size()) return;
  prepared.signature = signature_of(call);
  store();
}

std::vector<Shape> Planner::result_shapes(const CallSite& call) const {
  const std::vector<Binding> bindings = signature_of(call).bindings();
  const Graph graph = check(bindings, call.settings).value_or(graph_);
  const CallShapes shapes(graph, bindings, call.settings.clamp_bounds);
  return collect(graph.results, [&](const Var& result) { return values_of(shapes.shape(result)); });
}

std::string Planner::explain(const CallSite& call) {
  const Prepared prepared = prepare(call);
  const Program program = prepared.generate(call, Explain::yes);
  const Optimized& result = prepared.optimized;
  const auto rules =
      collect(result.fired, [](const auto& rule) { return fmt::format("{} x{}", rule.first, rule.second); });
  return fmt::format("Device: {}\nRewrites: {}\nOptimised graph:\n{}{}{}", to_string(call.device),
                     rules.empty() ? "none" : join(rules), dump(result.graph), program.explanation,
                     explain_memory(program));
}

std::string Planner::source(const CallSite& call) { return prepare(call).generate(call, Explain::no).source; }

std::string Planner::dot(const CallSite& call) {
  const Prepared prepared = prepare(call);
  return draw_fusion(prepared.optimized.graph, prepared.signature, target_of(call.device, call.settings));
}

}  // namespace symx
