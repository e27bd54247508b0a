// Takes a few vectors, the *ways*, through a long calculation side by side. A processor looks too few
// instructions ahead to begin the next vector while one waits on its own results.
#include <algorithm>

#include "codegen/cpu/printer.hpp"
#include "codegen/kernel/analysis.hpp"
#include "core/support.hpp"

namespace symx::cpu {
namespace {

// Costs, in additions. Each way is a copy for the compiler, and needs registers of its own: with AVX2, four
// gain a third on one `exp`, and lose to two on a formula with several such functions.
constexpr int kLeastChain = 15;  // that of `exp`
constexpr int kMostForFour = 80;
constexpr int kMostForTwo = 300;

}  // namespace

VectorPrinter::Ways VectorPrinter::choose_ways(const Exprs& roots, int axis) const {
  const Domain& domain = kernel_.domain;
  if (kernel_.scatter || domain.count(domain.all() & ~kernel_.chunk_bit()) < least_interleaved_) return {};
  std::vector<int> chains(kernel_.exprs.size());
  int cost = 0;
  int longest = 0;
  for (const ExprId id : undefined(roots)) {
    const Expr& expr = kernel_[id];
    if (expr.kind == Expr::kLoad && is_lazy(id)) return {};
    if (expr.kind != Expr::kApply) continue;
    const ScalarOp& row = info(expr.op);
    if (row.per_lane) return {};
    for (const ExprId operand : expr.operands) chains[id] = std::max(chains[id], chains[operand]);
    chains[id] += row.cost;
    cost += row.cost;
    longest = std::max(longest, chains[id]);
  }
  const int step = axis == lane_axis_ ? lanes_ : 1;
  // What is left over goes one step at a time, so a row must hold several groups.
  const std::int64_t steps = domain.extents[axis].value() / step;
  // A processor runs about four operations at once, so one way with more than that beside its chain fills it.
  const bool waits = longest >= kLeastChain && 4 * longest >= cost;
  if (!waits || cost > kMostForTwo || steps < 4) return {};
  return {cost <= kMostForFour && steps >= 16 ? 4 : 2, axis, step, roots};
}

void VectorPrinter::side_by_side(const Ways& ways, const std::function<void()>& body) {
  if (ways.count == 1) return body();
  interleaves_ = true;
  remark(fmt::format("{} ways", ways.count));
  std::vector<Names> names(ways.count, names_);
  int place = 0;
  const auto in_each_way = [&](bool needs_place, const std::function<void()>& print) {
    for (int way = 0; way < ways.count; ++way) {
      if (needs_place && way != place)
        out_.line("j{} += {};", ways.axis, (way - std::exchange(place, way)) * ways.step);
      names_.swap(names[way]);
      print();
      names_.swap(names[way]);
    }
  };
  if (!far_strided_loads(ways.roots).empty()) in_each_way(true, [&] { load_columns(ways.roots); });
  for (const ExprId id : undefined(ways.roots)) {
    const Expr& expr = kernel_[id];
    if (expr.kind != Expr::kApply || (expr.op != Op::sin && expr.op != Op::cos)) {
      in_each_way(expr.kind != Expr::kApply && expr.axes != 0, [&] { values({id}); });
      continue;
    }
    // Their branches for large arguments would keep the ways apart.
    const auto call = [&](const char* function, const std::string& more) {
      const std::string name = new_name();
      define(name, expr.dtype,
             fmt::format("{}<{}>({}{})", function, expr.op == Op::cos, values(expr.operands)[0], more));
      bind(id, name);
    };
    in_each_way(false, [&] { call("quick_sine", ""); });
    in_each_way(false, [&] { call("mended_sine", ", " + values({id})[0]); });
  }
  in_each_way(true, body);
  out_.line("j{} -= {};", ways.axis, place * ways.step);
}

}  // namespace symx::cpu
