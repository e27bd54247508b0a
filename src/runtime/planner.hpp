// Finds or makes the plan for a call.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "graph/rewrite/passes.hpp"
#include "runtime/arguments.hpp"
#include "runtime/plan.hpp"

namespace symx {

/// What a plan is made for.
struct CallSite {
  std::span<const Bound> variables;
  std::span<const int> overwrites;  // as in Signature
  Device device;
  const Settings& settings;
  /// Empty, or for each output the order in which its axes are wanted, which is empty for their own.
  std::span<const Shape> orders{};
};

/// A plan, and its offsets at one call.
struct PlacedPlan {
  std::shared_ptr<const Plan> plan;
  std::vector<std::int64_t> offsets;
};

/// Safe to use from many threads.
class Planner {
 public:
  /// The definition must outlive it.
  explicit Planner(const Definition& definition);

  /// Throws the user's shape and index errors.
  std::shared_ptr<const PlacedPlan> plan_for(const CallSite& call);
  /// Needs no device.
  void precompile(const CallSite& call);
  // These need no device and no compiler.
  std::vector<Shape> result_shapes(const CallSite& call) const;
  std::string explain(const CallSite& call);
  std::string source(const CallSite& call);
  std::string dot(const CallSite& call);

 private:
  using Key = std::pmr::vector<std::int64_t>;  // a copy is on the heap
  struct KeyHash {
    std::size_t operator()(const Key& key) const;
  };
  struct Entry {
    const Key* key;  // in `plans_`
    std::shared_ptr<const PlacedPlan> plan;
  };

  /// What code is generated from.
  struct Prepared {
    Signature signature;
    Optimized optimized;
    bool defers_errors = false;  // the graph was changed for this call alone
    Taping taping{};

    Program generate(const CallSite& call, Explain explain) const {
      return symx::generate(optimized.graph, signature, target_of(call.device, call.settings), explain);
    }
  };

  /// Everything in the signature, and the settings that count, as cheaply as a warm call needs.
  /// Of the variables' values it has those that are needed for `least` or more.
  Key key_of(const CallSite& call, Need least, CallMemory& memory) const;
  Signature signature_of(const CallSite& call) const;
  /// Throws the user's errors. Those that count only if their code runs give a graph that has them.
  std::optional<Graph> check(const std::vector<Binding>& bindings, const Settings& settings) const;
  Prepared prepare(const CallSite& call);
  PlacedPlan place_plan(const CallSite& call);
  std::shared_ptr<const Plan> make_plan(const CallSite& call, const Prepared& prepared);
  const Optimized& optimized(const Settings& settings);

  Array place_constant(const Array& constant, Device device);

  const Graph& graph_;
  Origin origin_;
  const Ranks* ranks_;
  bool is_loaded_;
  std::vector<Need> needs_;  // for each variable
  bool has_moving_values_;
  bool has_products_;
  bool has_routines_;  // so it is optimised for each plan

  std::mutex plans_mutex_;
  std::unordered_map<Key, std::list<Entry>::iterator, KeyHash> plans_;
  std::list<Entry> by_age_;                                  // the last used first
  std::map<Key, std::weak_ptr<const Plan>> by_assumptions_;  // for calls that differ only in values that move

  // These only grow, so references into them stay valid.
  std::mutex preparing_mutex_;
  std::map<std::tuple<Mode, Math, std::int64_t>, Optimized> optimized_;
  std::map<std::pair<const std::byte*, int>, Array> placed_constants_;
};

}  // namespace symx
