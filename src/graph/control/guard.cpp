// Guards each hazard by the conditions under which its value is needed. A hazard is a node that can do harm
// when it is computed for nothing: a check, a print, or a loop whose length depends on data.
#include <algorithm>
#include <deque>
#include <map>

#include "core/support.hpp"
#include "graph/control/passes.hpp"
#include "graph/ops/build.hpp"
#include "graph/ops/print.hpp"
#include "graph/ranks/collective.hpp"
#include "symx/ops/elementwise.hpp"

namespace symx {
namespace {

constexpr std::size_t kMostTerms = 64;

struct Premise {
  enum Kind : std::uint8_t {
    kFalse,
    kTrue,
    kLoopRuns,  // of a loop, for what was hoisted out of it
    kLaneRuns,  // of a loop, at this step
  };

  std::size_t position;  // of the condition or the loop, in topological order
  Kind kind;

  auto operator<=>(const Premise&) const = default;
};

using Term = std::vector<Premise>;  // all hold; sorted

/// When a value is needed: whenever one of the terms holds. It may err toward "more often".
class Occasions {
 public:
  const std::vector<Term>& terms() const { return terms_; }

  void add(Term term) {
    for (std::size_t i = 0; i < terms_.size();) {
      const Term& other = terms_[i];
      if (std::includes(term.begin(), term.end(), other.begin(), other.end())) return;
      Term differing;
      std::set_symmetric_difference(term.begin(), term.end(), other.begin(), other.end(),
                                    std::back_inserter(differing));
      const bool opposite = differing.size() == 2 && term.size() == other.size() &&
                            differing[0].position == differing[1].position &&
                            differing[1].kind == Premise::kTrue;
      if (opposite || terms_.size() >= kMostTerms) {
        std::erase_if(term, [&](const Premise& premise) { return !contains(other, premise); });
      } else if (!std::includes(other.begin(), other.end(), term.begin(), term.end())) {
        ++i;
        continue;
      }
      terms_.erase(terms_.begin() + static_cast<std::ptrdiff_t>(i));
      i = 0;
    }
    terms_.push_back(std::move(term));
  }

 private:
  std::vector<Term> terms_;
};

/// Of those that are being traced, an inner body has the later scope.
Scope innermost_scope(const Var& var) { return node_of(var).scopes ? node_of(var).scopes->back() : 0; }

class Guard {
 public:
  /// `oldest` is 0 for a whole graph, whose checks are then listed.
  Guard(const Vars& roots, std::size_t oldest, std::optional<Scope> lanes) : oldest_(oldest), lanes_(lanes) {
    std::deque<Vars> of_loops;
    order_ = topological_order(roots, [&](const Node& node) -> std::span<const Var> {
      if (node.serial < oldest) return {};
      return node.is_one_of<Loop>() ? of_loops.emplace_back(computed_operands(node)) : node.value_operands();
    });
    for (std::size_t i = 0; i < order_.size(); ++i) note(node_of(order_[i]), i);
    for (const Var& root : roots) facts_[&node_of(root)].needed.add({});
    for (std::size_t i = order_.size(); i-- > 0;) pass_needs_on(node_of(order_[i]));
    order_premises();
    for (const Var& var :
         topological_order(roots, [&](const Node& node) { return std::span(facts_.at(&node).after); })) {
      if (facts_.at(&node_of(var)).has_hazards) rebuild(var);
    }
  }

  Vars images(std::span<const Var> vars) const {
    return collect(vars, [&](const Var& var) { return image(var); });
  }
  /// The checks outside every loop, and the loops that have any.
  Vars outer_checks() const {
    Vars checks = checks_;
    std::erase_if(checks, [](const Var& var) { return node_of(var).scopes != nullptr; });
    return checks;
  }

 private:
  struct Facts {
    std::size_t position = 0;
    bool has_hazards = false;   // itself, or behind it
    bool communicates = false;  // it is a collective, or a loop that has one
    Occasions needed;
    Vars after;  // the nodes with hazards that are rebuilt first: its operands, and the sources of its
                 // premises
    std::optional<Var> image;
  };

  Var image(const Var& var) const {
    const Facts* facts = facts_.find(&node_of(var));
    return facts != nullptr && facts->image ? *facts->image : var;
  }

  /// The derivative of one of these in a lane that skips it would be 0 times what may be NaN.
  bool spreads_nan(const Node& node) const {
    const auto* routine = node.as<Routine>();
    const bool is_nonlinear = routine != nullptr && routine->spec->is_nonlinear();
    return lanes_ && is_inexact(node.dtype) && (node.is_one_of<Contract, Prefix>() || is_nonlinear);
  }
  bool is_hazard(const Node& node) const {
    return node.is_check() || is_print(node) || has_data_length(node) || spreads_nan(node);
  }

  bool may_vary_by_lane(const Var& var) const { return innermost_scope(var) >= *lanes_; }

  void note(const Node& node, std::size_t position) {
    Facts& facts = facts_[&node];
    facts.position = position;
    if (node.serial < oldest_) return;
    facts.communicates = collective_of(node) != nullptr;
    has_collectives_ |= facts.communicates;
    if (has_collectives_ && node.is_one_of<Loop>()) {
      const LoopView loop(node);
      facts.communicates = std::ranges::any_of(nodes_within(loop.scope, loop.roots), [&](const Var& var) {
        return facts_.contains(&node_of(var)) && facts_.at(&node_of(var)).communicates;
      });
    }
    facts.after = node.is_one_of<Loop>() ? computed_operands(node) : to_vector(node.value_operands());
    std::erase_if(facts.after, [&](const Var& var) { return !facts_.at(&node_of(var)).has_hazards; });
    facts.has_hazards = is_hazard(node) || !facts.after.empty();
  }

  void pass_needs_on(const Node& node) {
    Facts& facts = facts_.at(&node);
    if (!facts.has_hazards) return;
    // Another rank may take the branch.
    for (Term term : facts.communicates ? facts.needed.terms() : std::vector<Term>()) {
      std::erase_if(term, [](const Premise& premise) { return premise.kind <= Premise::kTrue; });
      facts.needed.add(std::move(term));
    }
    const auto pass = [&](std::span<const Var> operands, const Term& premises) {
      for (const Var& operand : operands) {
        for (const Term& own : facts.needed.terms()) {
          Term term;
          std::set_union(own.begin(), own.end(), premises.begin(), premises.end(), std::back_inserter(term));
          facts_[&node_of(operand)].needed.add(std::move(term));
        }
      }
    };
    if (node.is_one_of<Choice>()) {
      const std::size_t condition = facts_.at(&node_of(node.operands[0])).position;
      pass(node.operands.first(1), {});
      pass(node.operands.subspan(1, 1), {{condition, Premise::kTrue}});
      pass(node.operands.subspan(2, 1), {{condition, Premise::kFalse}});
    } else if (node.is_one_of<Loop>()) {
      const LoopView loop(node);
      note_nesting(node, loop);
      Term premises;

      const Scalar* count = literal_value(loop.count());
      if (count == nullptr || loop.is_while() || !count->as<bool>())
        premises.push_back({position_of_leader(node), Premise::kLoopRuns});
      if (!loop.has_lanes() && lanes_ && is_hazard(node))
        premises.push_back({facts.position, Premise::kLaneRuns});
      pass(node.operands.first(1 + loop.firsts.size()), {});
      pass(loop.roots.first(1), {});
      pass(loop.roots.subspan(1), premises);
    } else {
      pass(node.data_operands(), {});
    }
  }

  /// A derivative's count would be no use as a premise, since it needs all that the while loop does.
  std::size_t position_of_leader(const Node& loop) const {
    const Node& leader = node_of(leader_of(order_[facts_.at(&loop).position]));
    const bool can_be_asked =
        leader.serial >= oldest_ && !(has_collectives_ && needs_collectives({LoopView(leader).condition()}));
    return facts_.at(can_be_asked ? &leader : &loop).position;
  }

  // ---- Which premises a node can refer to ----

  /// The scopes of the bodies that the node is computed in.
  std::vector<Scope> surroundings(const Node& node) const {
    std::vector<Scope> open;
    for (const Scope scope : node.scopes ? *node.scopes : std::vector<Scope>()) {
      open.push_back(scope);
      if (const auto found = outer_scopes_.find(scope); found != outer_scopes_.end())
        open.insert(open.end(), found->second.begin(), found->second.end());
    }
    return open;
  }

  void note_nesting(const Node& node, const LoopView& loop) {
    const std::vector<Scope> open = surroundings(node);
    const auto [known, is_new] = outer_scopes_.try_emplace(loop.scope, open);
    std::erase_if(known->second, [&](Scope scope) { return !contains(open, scope); });
  }

  /// The values that a premise is made from.
  Vars sources_of(const Premise& premise) const {
    const Var& subject = order_[premise.position];
    if (premise.kind <= Premise::kTrue) return {subject};
    const LoopView loop(subject);
    if (!loop.is_while()) return {loop.count()};
    return premise.kind == Premise::kLaneRuns ? Vars{loop.condition()}
                                              : concatenated(Vars{loop.condition()}, loop.firsts);
  }

  /// It must not depend on a step of a loop that the node is outside of.
  bool is_in_scope(const Premise& premise, const Node& node) const {
    if (spreads_nan(node) && premise.kind != Premise::kLaneRuns &&
        ((premise.kind == Premise::kLoopRuns && !node.is_one_of<Routine>()) ||
         std::ranges::none_of(sources_of(premise), [&](const Var& var) { return may_vary_by_lane(var); })))
      return false;
    std::vector<Scope> open = surroundings(node);
    if (premise.kind >= Premise::kLoopRuns) {
      const LoopView loop(order_[premise.position]);
      // Asking whether any lane runs takes a reduction. What was written for the lanes has its guards
      // already.
      if (loop.has_lanes() && (!node.is_one_of<Loop>() || LoopView(node).has_lanes())) return false;
      const Scope own = loop.scope;
      if (contains(open, own) != (premise.kind == Premise::kLaneRuns)) return false;
      open.push_back(own);
    }
    const Vars sources = sources_of(premise);
    return std::all_of(sources.begin(), sources.end(), [&](const Var& var) {
      const Node& source = node_of(var);

      // A scope without a loop is that of a body that is still being built.
      const auto is_open = [&](Scope scope) {
        return contains(open, scope) || !outer_scopes_.contains(scope);
      };
      return !source.scopes || std::all_of(source.scopes->begin(), source.scopes->end(), is_open);
    });
  }

  /// A premise with hazards of its own is guarded first, unless it needs the node. Those that precede the
  /// node cannot, so they are all admitted before any other is looked into.
  void order_premises() {
    std::vector<std::pair<const Node*, Var>> later;
    for (const Var& var : order_) {
      Facts& facts = facts_.at(&node_of(var));
      for (const Term& term :
           facts.has_hazards&& is_hazard(node_of(var)) ? facts.needed.terms() : std::vector<Term>()) {
        for (const Premise& premise : term) {
          for (const Var& source : is_in_scope(premise, node_of(var)) ? sources_of(premise) : Vars()) {
            const Facts& of_source = facts_.at(&node_of(source));
            if (of_source.has_hazards && of_source.position < facts.position) facts.after.push_back(source);
            if (of_source.has_hazards && of_source.position > facts.position)
              later.emplace_back(&node_of(var), source);
          }
        }
      }
    }
    for (const auto& [node, source] : later) {
      const Vars behind =
          topological_order({source}, [&](const Node& each) { return std::span(facts_.at(&each).after); });
      if (std::none_of(behind.begin(), behind.end(),
                       [node = node](const Var& v) { return &node_of(v) == node; }))
        facts_.at(node).after.push_back(source);
    }
  }

  bool is_available(const Premise& premise, const Node& node) const {
    const Vars& after = facts_.at(&node).after;
    const Vars sources = sources_of(premise);
    return is_in_scope(premise, node) && std::all_of(sources.begin(), sources.end(), [&](const Var& source) {
             return !facts_.at(&node_of(source)).has_hazards ||
                    std::any_of(after.begin(), after.end(), [&](const Var& v) { return same(v, source); });
           });
  }

  // ---- Rebuilding ----

  Var truth_of(const Premise& premise) const {
    const Var& subject = order_[premise.position];
    if (premise.kind <= Premise::kTrue)
      return premise.kind == Premise::kTrue ? image(subject) : !image(subject);
    const LoopView old(subject);
    LoopParts loop(old);
    loop.count = image(old.count());
    loop.firsts = images(old.firsts);
    loop.condition = image(old.condition());
    if (premise.kind == Premise::kLoopRuns) return takes_a_step(loop);
    return old.is_while() ? loop.condition : loop.step < loop.count;
  }

  /// Nothing if it is always needed.
  std::optional<Var> when_needed(const Node& node) const {
    Occasions usable;
    for (Term term : facts_.at(&node).needed.terms()) {
      std::erase_if(term, [&](const Premise& premise) { return !is_available(premise, node); });
      usable.add(std::move(term));
    }
    std::optional<Var> any;
    for (const Term& term : usable.terms()) {
      if (term.empty()) return std::nullopt;
      Var every = truth_of(term[0]);
      for (std::size_t i = 1; i < term.size(); ++i) every = every & truth_of(term[i]);
      any = any ? *any | every : every;
    }
    return any;
  }

  /// Not an operand that would be drawn into a loop or the lanes by that. But a solve makes NaN of a matrix
  /// that is finite, so there only a matrix that the lanes share is spared.
  bool suits_mask(const Var& var, std::size_t k, const Var& needed) const {
    const Node& node = node_of(var);
    const bool solves = node.is(RoutineSpec::kSolve) || node.is(RoutineSpec::kTriangular);
    const bool follows_node = solves && (k == 0 || may_vary_by_lane(node.operands[k]));
    return innermost_scope(follows_node ? var : node.operands[k]) >=
           std::max(*lanes_, innermost_scope(needed));
  }

  void rebuild(const Var& var) {
    const Node& node = node_of(var);
    const OriginScope origin(node.origin);
    const std::optional<Var> needed = is_hazard(node) ? when_needed(node) : std::nullopt;
    Vars operands = images(node.operands);
    if (needed && node.is_one_of<CheckIndex>()) operands[0] = where(*needed, operands[0], 0);
    const std::size_t maskable =
        node.is_one_of<Routine>() ? node.as<Routine>()->spec->differentiated() : operands.size();
    for (std::size_t k = 0; needed && spreads_nan(node) && k < maskable; ++k) {
      if (suits_mask(var, k, *needed))
        operands[k] = where(*needed, operands[k], cast(0, operands[k].dtype()));
    }
    if (needed && node.is_one_of<Require>()) operands[1] = operands[1] | !*needed;
    if (needed && is_print(node)) operands[1] = operands[1] & *needed;
    const Var result = node.is_one_of<Loop>() ? rebuild_loop(LoopView(*node.as<Loop>(), operands), needed)
                                              : with_operands(var, std::move(operands));
    facts_[&node].image = result;
    if (oldest_ != 0 || facts_.at(&node).needed.terms().empty()) return;
    if (node.is_check() || (node.is_one_of<Loop>() && !LoopView(result).checks.empty())) {
      checks_.push_back(result);
      is_check_.try_emplace(&node_of(result));
    }
  }

  Var rebuild_loop(const LoopView& view, const std::optional<Var>& needed) const {
    LoopParts loop(view);
    if (needed) {
      // The promise to leave alone the lanes that have stopped must hold for these too.
      for (std::size_t k = 0; k < loop.nexts.size() && view.has_lanes(); ++k)
        loop.nexts[k] = where(*needed, loop.nexts[k], loop.currents[k]);
      if (view.is_while())
        loop.condition = loop.condition & *needed;
      else
        loop.count = where(*needed, loop.count, 0);
    }
    for (const Var& var : nodes_within(loop.scope, loop.roots())) {
      if (is_check_.contains(&node_of(var))) loop.checks.push_back(var);
    }
    return loop.build();
  }

  std::size_t oldest_;
  std::optional<Scope> lanes_;  // of a body that is about to be batched
  bool has_collectives_ = false;
  Vars order_;
  NodeMap<Facts> facts_;
  std::map<Scope, std::vector<Scope>> outer_scopes_;  // of each loop's
  Vars checks_;
  NodeMap<bool> is_check_;
};

}  // namespace

Var takes_a_step(const LoopParts& loop) {
  if (literal_value(loop.count) == nullptr ||
      literal_value(loop.count)->as<std::int64_t>() != LoopView::kUnbounded)
    return loop.count.rank() == 0 ? loop.count > 0 : any_of(loop.count > 0);
  const Var at_first =
      substitute(Vars{loop.condition}, loop.parameters(), concatenated(Vars{integer(0)}, loop.firsts))[0];
  return at_first.rank() == 0 ? at_first : any_of(at_first);
}

Graph guard_hazards(const Graph& graph) {
  Graph guarded = graph;
  for (const Var& var : topological_order(graph.roots(), Edges::data)) {
    if (node_of(var).is_check()) guarded.checks.push_back(var);
    if (!node_of(var).is_one_of<Choice, Loop>()) continue;
    const Vars pruned = prune_loops(graph.roots());
    const Guard guard(pruned, 0, std::nullopt);
    guarded.set_roots(concatenated(guard.images(pruned), guard.outer_checks()));
    break;
  }
  return guarded;
}

Vars guard_body(const Vars& roots, const Var& first, Lanes lanes) {
  const Node& parameter = node_of(first);
  return Guard(roots, parameter.serial,
               lanes == Lanes::yes ? std::optional(parameter.as<Parameter>()->scope) : std::nullopt)
      .images(roots);
}

}  // namespace symx
