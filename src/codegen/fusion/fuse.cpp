// Cuts a sized graph into groups.
//
// Nodes are visited from the results back, so that all of a node's uses are known when its turn comes. It is
// then either computed where it is used, or stored by a group that runs no later than its first user. A new
// group always runs before those that exist, so the order of groups can have no cycle.
#include <algorithm>
#include <set>

#include "codegen/fusion/group.hpp"
#include "codegen/fusion/profit.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

// Compile time grows faster than a kernel's length, and a GPU limits its arguments.
constexpr std::size_t kMostEvaluations = 1000;
constexpr std::size_t kMostBuffers = 120;
constexpr int kSiblingsTried = 16;

/// The indices at which one group needs a node, each with the axes that its users there vary along.
using Demands = std::map<Indices, AxisSet>;
/// By group. Groups are numbered as they are made, so the last one runs first.
using Uses = std::map<int, Demands>;

struct OpenGroup : Group {
  std::set<NodeId> buffers;  // stored, loaded, or not yet visited
  std::uint64_t sources = 0;
  /// What it needs other than behind a guard, which may turn out never to choose it.
  std::set<Evaluation> certain;
};

struct Home {
  int group;
  Domain domain;
  Indices indices;
  AxisSet user_axes = 0;
};

class Fuser {
 public:
  Fuser(const SizedGraph& graph, const Target& target)
      : graph_(graph),
        target_(target),
        profit_(graph, target),
        conditions_(find_conditions(graph)),
        guarded_(find_guarded(graph)),
        can_fault_(graph.can_fault()),
        uses_(graph.nodes.size()),
        first_reader_of_memory_(graph.nodes.size(), -1),
        fusions_left_(target.max_fusions) {
    for (const SizedGraph::Result& result : graph.results) {
      if (result.node) results_.insert(*result.node);
    }
  }

  Groups run() {
    for (const NodeId id : visiting_order()) visit(id);
    return {{std::make_move_iterator(groups_.rbegin()), std::make_move_iterator(groups_.rend())},
            std::move(why_stored_)};
  }

 private:
  /// Results that nothing uses come first, scatters and then the largest leading. They then run last, after
  /// every read of the variables that they may overwrite, and the smaller ones can join the larger.
  std::vector<NodeId> visiting_order() const {
    const std::vector<int> users = graph_.count_users();
    std::vector<NodeId> unused;
    std::copy_if(results_.rbegin(), results_.rend(), std::back_inserter(unused),
                 [&](NodeId id) { return users[id] == 0; });
    const auto lateness = [&](NodeId id) {
      return std::pair(graph_[id].is_one_of<sized::Scatter>(), graph_[id].size());
    };
    std::stable_sort(unused.begin(), unused.end(),
                     [&](NodeId a, NodeId b) { return lateness(a) > lateness(b); });
    std::vector<NodeId> order;
    for (NodeId id : unused) {
      order.push_back(id);
      // A chain of changes in place stays together, after whatever any of its links needs.
      while (graph_[id].is_one_of<sized::Scatter>()) {
        id = graph_[id].operands[0];
        if (!graph_[id].is_one_of<sized::Scatter>() || users[id] > 1) break;
        order.push_back(id);
      }
    }
    const std::set<NodeId> last(order.begin(), order.end());
    for (auto id = static_cast<NodeId>(graph_.nodes.size()); id-- > 0;) {
      if (!last.contains(id) && !graph_[id].is_leaf()) order.push_back(id);
    }
    return order;
  }

  void visit(NodeId id) {
    if (graph_[id].is_one_of<sized::Part>()) return;
    if (graph_[id].is_loop()) return add_loop(id);
    if (graph_[id].is_one_of<sized::Call>()) return add_call(id);
    const Uses uses = std::move(uses_[id]);
    if (uses.empty() && !results_.contains(id) && !graph_[id].can_fault()) return;
    if (graph_[id].runs_alone()) return add_alone(id);

    std::optional<Home> home = home_with_user(id, uses);
    const char* reason = reason_to_store(id, uses, home.has_value());
    if (reason == nullptr) {
      --fusions_left_;
      if (graph_.needs_loop(graph_[id])) groups_[home->group].domain = home->domain;
      for (const auto& [group, demands] : uses) {
        groups_[group].buffers.erase(id);
        for (const auto& [indices, user_axes] : demands) evaluate(group, {id, indices}, user_axes);
      }
      return;
    }
    why_stored_[id] = reason;
    if (!home) home = home_with_sibling(id, uses.empty() ? -1 : uses.rbegin()->first);
    if (home) --fusions_left_;
    store(id, home ? *home : new_home(id));
  }

  /// Null if the node should be computed wherever it is used.
  const char* reason_to_store(NodeId id, const Uses& uses, bool has_home) const {
    if (results_.contains(id)) return "it is a result";
    if (fusions_left_ <= 0) return "max_fusions is reached";
    if (const int reader = first_reader_of_memory_[id]; reader >= 0) {
      const std::optional<NodeId> user = groups_[reader].alone;
      if (user && graph_[*user].is_loop()) return "a loop reads it";
      if (user && graph_[*user].is_one_of<sized::Product>()) return "BLAS reads it";
      if (user && graph_[*user].is_one_of<sized::Call>()) return "a library reads it";
      return graph_[id].shape.empty() ? "it decides a branch" : "it is indexed by data, or changed in place";
    }
    if (const auto* copy = graph_[id].as<sized::Copy>(); copy != nullptr && copy->is_stored)
      return "it must be complete before a change in place begins";
    if (graph_[id].can_fault() && !is_computed_whole(id, uses))
      return "every index is checked, not only those used";
    for (const auto& [group, demands] : uses) {
      if (is_dear_for_prefix(id, groups_[group]))
        return "a running total would compute it one element at a time";
      if (conditions_[id].size() > groups_[group].conditions.size() && profit_.is_worth_skipping(id))
        return "its branch may not be taken";
      if (!has_room(groups_[group], id, demands)) return "its user's kernel is as large as a kernel gets";
    }
    if (graph_.needs_loop(graph_[id])) {
      if (!has_home) return "the reduction does not fit the loops of its user";
      return uses.size() > 1 ? "several kernels use the reduction" : nullptr;
    }
    if (graph_[id].is_view()) return nullptr;
    double times = 0;
    for (const auto& [group, demands] : uses) times += times_computed(id, groups_[group].domain, demands);
    return profit_.prefers_recomputing(id, times, static_cast<int>(uses.size()), has_home)
               ? nullptr
               : "recomputing it would cost more than its memory traffic";
  }

  bool is_computed_whole(NodeId id, const Uses& uses) const {
    return std::any_of(uses.begin(), uses.end(), [&](const auto& use) {
      return std::any_of(use.second.begin(), use.second.end(), [&](const auto& demand) {
        return groups_[use.first].certain.contains({id, demand.first}) &&
               reach_all(graph_[id].shape, demand.first);
      });
    });
  }

  /// A CPU's lanes lie across the running totals, so a single one leaves all but one idle.
  bool is_dear_for_prefix(NodeId id, const Group& group) const {
    const auto* map = graph_[id].as<Map>();
    return !target_.is_gpu && group.alone && group.domain.inner == group.domain.all() &&
           group.domain.inner != 0 && map != nullptr && !graph_[id].shape.empty() && info(map->op).cost > 4;
  }

  double times_computed(NodeId id, const Domain& domain, const Demands& demands) const {
    // Its reduction will make rows of the domain, and the node is then computed once for each.
    const auto& [indices, user_axes] = *demands.begin();
    if (demands.size() == 1 && with_reduction_behind(id, domain, indices, user_axes)) {
      return static_cast<double>(graph_[id].size());
    }
    return profit_.times_computed(id, domain,
                                  collect(demands, [](const auto& demand) { return demand.first; }));
  }

  bool has_room(const OpenGroup& group, NodeId id, const Demands& demands) const {
    const SizedNode& node = graph_[id];
    const bool unrolls = node.as<sized::Reduce>() != nullptr && !graph_.needs_loop(node);
    const std::size_t added = demands.size() * (unrolls ? product(graph_.reduced_extents(node)).value() : 1);
    if (group.evaluations.size() + added > kMostEvaluations || group.buffers.size() > kMostBuffers)
      return false;
    if (!node.is_one_of<sized::Reshape, sized::Reindex>()) return true;
    return std::all_of(demands.begin(), demands.end(), [&](const auto& demand) {
      const Indices through = graph_.through_view(node, demand.first);
      return std::all_of(through.begin(), through.end(),
                         [](const IndexExpr& i) { return i.weight() <= kHeaviestIndex; });
    });
  }

  std::optional<Domain> with_reduction_behind(NodeId id, const Domain& domain, const Indices& indices,
                                              AxisSet user_axes) const {
    const std::optional<NodeId> reduction = profit_.reduction_behind(id);
    return reduction ? with_reduction(graph_, domain, {*reduction, indices}, user_axes, target_)
                     : std::nullopt;
  }

  /// A place in the group for the node at these indices, from which each element can be stored once.
  std::optional<Home> home_in(int number, NodeId id, const Indices& indices, AxisSet user_axes) const {
    const OpenGroup& group = groups_[number];
    if (fusions_left_ <= 0 || group.alone || group.conditions != conditions_[id] ||
        number <= first_reader_of_memory_[id] || !reach_all(graph_[id].shape, indices) ||
        !has_room(group, id, {{indices, user_axes}}))
      return std::nullopt;
    // Away from its reduction, a node that finishes one would cost that reduction a store.
    const std::optional<Domain> rows = with_reduction_behind(id, group.domain, indices, user_axes);
    if (!graph_.needs_loop(graph_[id]) && covers(group.domain, indices) &&
        (rows || !profit_.reduction_behind(id)))
      return Home{number, group.domain, indices, user_axes};
    return rows ? std::optional(Home{number, *rows, indices, user_axes}) : std::nullopt;
  }

  std::optional<Home> home_with_user(NodeId id, const Uses& uses) const {
    if (uses.empty() || uses.rbegin()->second.size() != 1) return std::nullopt;
    const auto& [indices, user_axes] = *uses.rbegin()->second.begin();
    return home_in(uses.rbegin()->first, id, indices, user_axes);
  }

  /// The ways in which a node that a group does not use can line up with its axes.
  std::vector<Indices> alignments(NodeId id, const Domain& domain) const {
    std::vector<AxisSet> candidates{domain.outer(), domain.all()};
    if (const std::optional<NodeId> reduction = profit_.reduction_behind(id);
        reduction && domain.inner == 0) {
      AxisSet kept = domain.all();
      for (const int axis : graph_[*reduction].as<sized::Reduce>()->axes) kept &= ~bit(axis);
      candidates = {kept, domain.all()};
    }
    std::erase_if(candidates, [&](AxisSet axes) { return domain.extents_of(axes) != graph_[id].shape; });
    return collect(candidates, [&](AxisSet axes) { return domain.indices_of(axes); });
  }

  /// A group that reads the same arrays saves a pass over them. Failing that, any group saves a launch.
  std::optional<Home> home_with_sibling(NodeId id, int first_user) const {
    std::optional<Home> unrelated;
    const auto count = static_cast<int>(groups_.size());
    for (int number = count - 1; number > std::max(first_user, count - 1 - kSiblingsTried); --number) {
      const OpenGroup& group = groups_[number];
      for (const Indices& indices : alignments(id, group.domain)) {
        std::optional<Home> home = home_in(number, id, indices, 0);
        if (home && (group.sources & profit_.sources(id)) != 0) return home;
        if (!unrelated && profit_.is_small(id)) unrelated = std::move(home);
      }
    }
    return unrelated;
  }

  int new_group(NodeId id) {
    const auto number = static_cast<int>(groups_.size());
    groups_.emplace_back().conditions = conditions_[id];
    for (const auto& [condition, value] : conditions_[id]) demand_memory(number, condition);
    return number;
  }

  Home new_home(NodeId id) {
    const int number = new_group(id);
    const Domain domain{graph_[id].shape};
    const Indices indices = identity_indices(domain.extents);
    const bool loops = graph_.needs_loop(graph_[id]);
    return {number, loops ? *with_reduction_behind(id, domain, indices, 0) : domain, indices};
  }

  void store(NodeId id, const Home& home) {
    OpenGroup& group = groups_[home.group];
    group.domain = home.domain;
    group.stores.push_back({id, home.indices});
    group.certain.insert({id, home.indices});
    group.buffers.insert(id);
    group.sources |= profit_.sources(id);
    evaluate(home.group, {id, home.indices}, home.user_axes);
  }

  void evaluate(int number, const Evaluation& evaluation, AxisSet user_axes) {
    groups_[number].evaluations.push_back(evaluation);
    demand_operands(number, evaluation, user_axes);
  }

  void demand_operands(int number, const Evaluation& evaluation, AxisSet user_axes) {
    OpenGroup& group = groups_[number];
    for (const NodeId operand : graph_[evaluation.node].memory_operands()) demand_memory(number, operand);
    user_axes |=
        axes_of(evaluation.indices) | (graph_.needs_loop(graph_[evaluation.node]) ? group.domain.inner : 0);
    const bool is_certain = can_fault_ && !guarded_[evaluation.node] &&
                            (group.alone == evaluation.node || group.certain.contains(evaluation));
    for (Evaluation& operand : operands_of(graph_, group.domain, evaluation)) {
      const SizedNode& node = graph_[operand.node];
      const auto* constant = node.as<sized::Number>();
      if (is_certain) group.certain.insert(operand);
      if (constant == nullptr || !constant->fixed) group.buffers.insert(operand.node);
      if (!node.is_leaf()) uses_[operand.node][number][std::move(operand.indices)] |= user_axes;
    }
  }

  void demand_memory(int number, NodeId id) {
    groups_[number].buffers.insert(id);
    uses_[id].try_emplace(number);
    first_reader_of_memory_[id] = std::max(first_reader_of_memory_[id], number);
  }

  /// Whether the group, which is the first to use a lane loop's results, needs only what each lane ends with.
  bool can_follow(int number, NodeId loop, const std::vector<NodeId>& results) const {
    const auto* lanes = graph_[loop].as<sized::LaneLoop>();
    const OpenGroup& group = groups_[number];
    if (lanes == nullptr || fusions_left_ <= 0 || group.alone || group.domain.inner != 0 ||
        group.domain.extents != lanes->lanes || group.conditions != conditions_[loop])
      return false;
    return std::all_of(results.begin(), results.end(), [&](NodeId id) {
      const auto is_held = [&](const auto& demand) {
        return lanes->held.contains({id - loop - 1, demand.first});
      };
      const auto use = uses_[id].find(number);
      return use == uses_[id].end() || (first_reader_of_memory_[id] < number &&
                                        std::all_of(use->second.begin(), use->second.end(), is_held));
    });
  }

  bool is_needed(NodeId id) const { return !uses_[id].empty() || results_.contains(id); }

  void add_call(NodeId id) {
    const std::vector<NodeId> parts = graph_.parts_of(id);
    if (!graph_[id].communicates() &&
        std::ranges::none_of(parts, [&](NodeId part) { return is_needed(part); }))
      return;
    for (const NodeId part : parts) why_stored_[part] = "a library writes it";
    const int number = new_group(id);
    groups_[number].alone = id;
    demand_operands(number, {id, {}}, 0);
  }

  void add_loop(NodeId id) {
    std::vector<NodeId> results;
    int first_user = -1;
    for (const NodeId next : graph_.parts_of(id)) {
      if (!uses_[next].empty()) first_user = std::max(first_user, uses_[next].rbegin()->first);
      if (is_needed(next)) results.push_back(next);
    }
    if (results.empty() && !graph_[id].can_fault() && !graph_[id].communicates()) return;
    const int number = first_user >= 0 && can_follow(first_user, id, results) ? first_user : new_group(id);
    for (const NodeId result : results) {
      if (results_.contains(result) || uses_[result].size() > uses_[result].count(number))
        why_stored_[result] = "a loop writes it";
    }
    groups_[number].alone = id;
    if (const auto* lanes = graph_[id].as<sized::LaneLoop>()) groups_[number].domain = {lanes->lanes};
    demand_operands(number, {id, {}}, 0);
  }

  void add_alone(NodeId id) {
    const SizedNode& node = graph_[id];
    const int number = new_group(id);
    OpenGroup& group = groups_[number];
    group.alone = id;
    if (node.is_one_of<sized::Product>()) {
      why_stored_[id] = "BLAS writes it";
      return demand_operands(number, {id, {}}, 0);
    }

    const auto* prefix = node.as<Prefix>();
    why_stored_[id] = prefix != nullptr ? "it is a running total" : "it is changed in place";
    group.domain = prefix != nullptr ? Domain{node.shape, bit(prefix->axis)}
                                     : Domain{node.as<sized::Scatter>()->selection};
    demand_operands(number, {id, identity_indices(group.domain.extents)}, 0);
  }

  const SizedGraph& graph_;
  const Target& target_;
  Profit profit_;
  std::vector<Conditions> conditions_;
  std::vector<bool> guarded_;
  bool can_fault_;
  std::set<NodeId> results_;
  std::vector<Uses> uses_;
  std::vector<int> first_reader_of_memory_;  // the group, if any needs all of the node stored beforehand
  std::vector<OpenGroup> groups_;
  std::map<NodeId, std::string> why_stored_;
  std::int64_t fusions_left_;
};

}  // namespace

Groups fuse(const SizedGraph& graph, const Target& target) { return Fuser(graph, target).run(); }

}  // namespace symx
