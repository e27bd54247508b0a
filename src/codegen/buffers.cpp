// Saves memory and copies, by writing values where their final place is.
#include "codegen/buffers.hpp"

#include <algorithm>
#include <set>

#include "core/support.hpp"

namespace symx {
namespace {

bool reads_only_what_it_writes(const Stage& stage, const Overwrite& wish) {
  // A lane may do another's work again, or store what they share, and would then read what that has written.
  if (!stage.kernel || stage.copy || !stage.kernel->loops.empty()) return !contains(stage.reads(), wish.old);
  const Kernel& kernel = *stage.kernel;
  const auto is_gate = [&](const Gate& gate) { return gate.buffer == wish.old; };
  return std::none_of(stage.gates.begin(), stage.gates.end(), is_gate) &&
         std::all_of(kernel.exprs.begin(), kernel.exprs.end(), [&](const Expr& expr) {
           const auto same_element = [&](const Store& store) {
             return store.buffer == wish.result && store.address == expr.index && expr.operands.empty();
           };
           return expr.kind != Expr::kLoad || expr.source != wish.old ||
                  std::any_of(kernel.stores.begin(), kernel.stores.end(), same_element);
         });
}

BufferId found_or_same(const std::map<BufferId, BufferId>& renamed, BufferId id) {
  const auto found = renamed.find(id);
  return found != renamed.end() ? found->second : id;
}

void rename_all(std::vector<Stage>& stages, const std::map<BufferId, BufferId>& renamed) {
  for (Stage& stage : renamed.empty() ? std::span<Stage>() : stages)
    stage.rename([&](BufferId id) { return found_or_same(renamed, id); });
}

}  // namespace

void elide_copies(std::vector<Stage>& stages, const std::function<bool(BufferId)>& may_move) {
  std::map<BufferId, BufferId> renamed;
  std::set<BufferId> read_later;
  for (std::size_t i = stages.size(); i-- > 0;) {
    for (const BufferId id : stages[i].reads()) read_later.insert(id);
    if (!stages[i].copy) continue;
    const auto [from, to] = *stages[i].copy;
    if (read_later.insert(from).second && may_move(from)) renamed[from] = found_or_same(renamed, to);
  }
  rename_all(stages, renamed);
}

std::map<BufferId, BufferId> overwrite_where_safe(std::vector<Stage>& stages,
                                                  const std::vector<Overwrite>& wishes,
                                                  bool outlives_faults) {
  std::map<BufferId, int> last_read;
  std::map<BufferId, int> first_write;
  int last_check = -1;
  for (int i = 0; i < std::ssize(stages) && !wishes.empty(); ++i) {
    if (outlives_faults && (stages[i].can_fault() || stages[i].calls_library())) last_check = i;
    if (stages[i].copy) last_read[stages[i].copy->from] = i;
    for (const BufferId id : stages[i].reads()) last_read[id] = i;
    for (const BufferId id : stages[i].writes()) first_write.try_emplace(id, i);
  }
  std::map<BufferId, BufferId> renamed;
  for (const Overwrite& wish : wishes) {
    if (!first_write.contains(wish.result)) continue;
    const int writer = first_write.at(wish.result);
    if (last_read[wish.old] <= writer && last_check < writer &&
        reads_only_what_it_writes(stages[writer], wish))
      renamed[wish.result] = wish.old;
  }
  rename_all(stages, renamed);
  return renamed;
}

}  // namespace symx
