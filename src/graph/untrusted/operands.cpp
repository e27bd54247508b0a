// What each primitive takes for granted of its operands' number, dtypes and ranks.
#include "core/shape.hpp"
#include "core/support.hpp"
#include "graph/ir/loop.hpp"
#include "graph/untrusted/untrusted.hpp"

namespace symx {
namespace {

class OperandCheck {
 public:
  explicit OperandCheck(const Vars& operands) : x_(operands) {}

  void operator()(const Input& input) const {
    exactly(0);
    demand(std::ranges::all_of(input.extents, [](std::int64_t n) { return n >= dynamic; }),
           "an extent is negative");
  }
  template <detail::OneOf<SharedValue, Literal> P>
  void operator()(const P& /*leaf*/) const {
    exactly(0);
  }
  void operator()(const Constant& constant) const {
    exactly(0);
    demand(constant.value.rank() > 0, "a constant is a scalar");
  }
  void operator()(const Extent& extent) const {
    exactly(1);
    has_axis(x_[0], extent.axis);
  }
  void operator()(const Iota& /*iota*/) const {
    at_least(1);
    is_integer_scalar(x_[0]);
    for (const Var& array : after(1)) has_axis(array, 0);
  }
  void operator()(const Map& map) const {
    const ScalarOp& op = info(map.op);
    demand(map.op != Op::formula, "the operation is not known");
    exactly(op.arity());
    const DType common = x_.back().dtype();
    demand(op.accepts(common), "the operation does not take that dtype");
    for (std::size_t k = 0; k < x_.size(); ++k)
      has_dtype(x_[k], map.op == Op::where && k == 0 ? DType::boolean : common);
    demand(map.op == Op::cast || map.result == op.result_for(common), "the result has the wrong dtype");
    if (map.op == Op::philox_low || map.op == Op::philox_high) has_dtype(x_[0], DType::uint64);
    if (map.op == Op::fraction)
      demand(common == DType::uint64 || common == DType::uint32, "bits are no word");
  }
  template <detail::OneOf<Broadcast, Reshape> P>
  void operator()(const P& /*view*/) const {
    at_least(std::same_as<P, Broadcast> && !x_.empty() ? 1 + x_[0].rank() : 1);
    for (const Var& extent : after(1)) is_integer_scalar(extent);
  }
  void operator()(const SumTo& /*sum*/) const {
    exactly(2);
    demand(x_[0].rank() >= x_[1].rank() && is_inexact(x_[0].dtype()), "a derivative does not fit");
  }
  void operator()(const Permute& permute) const {
    exactly(1);
    for (const std::int64_t axis : permute.axes) {
      if (axis == Permute::kNewAxis) continue;
      has_axis(x_[0], axis);
      demand(std::ranges::count(permute.axes, axis) == 1, "an axis is repeated");
    }
  }
  void operator()(const AxisSlice& slice) const {
    exactly(slice.picks() ? 2 : 3);
    has_axis(x_[0], slice.axis);
    for (const Var& bound : after(1)) is_integer_scalar(bound);
    demand(slice.step >= -AxisSlice::kFar && slice.step <= AxisSlice::kFar, "the step is too long");
  }
  void operator()(const AxisPad& pad) const {
    exactly(1);
    has_axis(x_[0], pad.axis);
    for (const std::int64_t width : {pad.before, pad.after})
      demand(width >= 0 && width <= kMaxElements, "a width is out of range");
  }
  void operator()(const Concat& concat) const {
    at_least(1);
    has_axis(x_[0], concat.axis);
    for (const Var& part : x_) is_like(part, x_[0]);
  }
  void operator()(const CheckIndex& check) const {
    exactly(2);
    has_dtype(x_[0], DType::int64);
    has_axis(x_[1], check.axis);
  }
  void operator()(const Gather& /*gather*/) const { has_positions(1); }
  void operator()(const Scatter& scatter) const {
    const int rank = has_positions(Scatter::kPositions);
    has_dtype(x_[Scatter::kValues], x_[0].dtype());
    demand(x_[Scatter::kValues].rank() <= rank, "the values outrank the positions");
    const DType dtype = x_[0].dtype();
    const std::vector<Op> combiners = dtype == DType::boolean ? std::vector{Op::add, Op::bit_or, Op::bit_and}
                                      : is_complex(dtype)     ? std::vector{Op::add}
                                                          : std::vector{Op::add, Op::minimum, Op::maximum};
    demand(!scatter.combine || contains(combiners, *scatter.combine), "elements cannot be combined so");
  }
  void operator()(const Search& /*search*/) const {
    exactly(2);
    has_axis(x_[0], 0);
    has_dtype(x_[1], x_[0].dtype());
    demand(x_[1].rank() >= x_[0].rank() - 1 && !is_complex(x_[0].dtype()), "the values do not fit the table");
  }
  void operator()(const Reduce& reduce) const {
    exactly(1);
    has_axes(reduce.axes);
    demand(reduce.reducer != Reducer::recurrence, "there is no such reduction");
  }
  void operator()(const Prefix& prefix) const {
    demand(prefix.reducer <= Reducer::recurrence, "there is no such running total");
    exactly(prefix.reducer == Reducer::recurrence ? 2 : 1);
    has_axis(x_[0], prefix.axis);
    is_like(x_.back(), x_[0]);
  }
  void operator()(const Normalize& normalize) const {
    exactly(1);
    has_axes(normalize.axes);
    demand(is_floating(x_[0].dtype()), "the operand is not floating");
  }
  void operator()(const Contract& /*product*/) const {
    exactly(2);
    for (const Var& factor : x_) has_axis(factor, 1);
    has_dtype(x_[1], x_[0].dtype());
  }
  void operator()(const Routine& routine) const { check_routine_operands(routine, x_); }
  template <detail::OneOf<Opaque, Parameter> P>
  void operator()(const P& /*marker*/) const {
    exactly(1);
  }
  void operator()(const Stabilized& /*marker*/) const { at_least(1); }
  template <detail::OneOf<Tangent, Custom> P>
  void operator()(const P& /*marker*/) const {
    internal_error("a file has the rule of a derivative");
  }
  void operator()(const Loop& loop) const {
    demand(std::max({loop.state_count, loop.output_count, loop.check_count}) < x_.size(),
           "operands are missing");
    at_least(3 + 3 * loop.state_count + loop.output_count + loop.check_count);
    const LoopView view(loop, x_);
    has_dtype(view.count(), DType::int64);
    is_integer_scalar(view.step());
    has_dtype(view.condition(), DType::boolean);
    demand(!view.is_while() || !loop.backwards, "a while loop runs backwards");
    for (std::size_t k = 0; k < loop.state_count; ++k) {
      is_like(view.currents[k], view.firsts[k]);
      is_like(view.nexts[k], view.firsts[k]);
    }
    for (const Var& var : view.from_outside.first(1 + loop.state_count))
      demand(!node_of(var).is_within(loop.scope), "a loop starts from its own body");
    for (const Var& var :
         concatenated(to_vector(view.roots.first(view.roots.size() - loop.check_count)), view.firsts))
      demand(!node_of(var).is_one_of<Loop>(), "a loop stands for a value");
    has_parameters(view);
  }
  void operator()(const Final& last) const { has_entry(1, last.entry, &Loop::state_count); }
  void operator()(const Stacked& stacked) const {
    has_entry(2, stacked.entry, &Loop::output_count);
    is_integer_scalar(x_[1]);
  }
  void operator()(const Recall& past) const {
    has_entry(2, past.entry, &Loop::state_count);
    is_integer_scalar(x_[1]);
  }
  void operator()(const Row& /*row*/) const {
    exactly(2);
    has_axis(x_[0], 0);
    is_integer_scalar(x_[1]);
  }
  void operator()(const Choice& /*choice*/) const {
    exactly(3);
    demand(x_[0].dtype() == DType::boolean && x_[0].rank() == 0, "the condition is no boolean scalar");
    is_like(x_[2], x_[1]);
  }
  void operator()(const Require& /*check*/) const {
    exactly(2);
    has_dtype(x_[1], DType::boolean);
  }

 private:
  std::span<const Var> after(std::size_t count) const { return std::span(x_).subspan(count); }
  void exactly(std::size_t count) const { demand(x_.size() == count, "the number of operands is wrong"); }
  void at_least(std::size_t count) const { demand(x_.size() >= count, "operands are missing"); }
  static void has_dtype(const Var& x, DType dtype) {
    demand(x.dtype() == dtype, "an operand has the wrong dtype");
  }
  static void has_axis(const Var& x, std::int64_t axis) {
    demand(axis >= 0 && axis < x.rank(), "an operand lacks an axis");
  }
  static void is_like(const Var& x, const Var& other) {
    demand(x.dtype() == other.dtype() && x.rank() == other.rank(), "operands differ in dtype or rank");
  }
  static void is_integer_scalar(const Var& x) {
    demand(x.dtype() == DType::int64 && x.rank() == 0, "an extent or a position is no int64 scalar");
  }

  void has_axes(const Shape& axes) const {
    for (const std::int64_t axis : axes) has_axis(x_[0], axis);
    demand(std::ranges::adjacent_find(axes, std::greater_equal()) == axes.end(), "the axes do not ascend");
  }

  /// Returns the rank that they broadcast to.
  int has_positions(std::size_t first) const {
    at_least(1);
    exactly(first + x_[0].rank());
    int rank = 0;
    for (const Var& positions : after(first)) {
      has_dtype(positions, DType::int64);
      rank = std::max(rank, positions.rank());
    }
    return rank;
  }

  void has_entry(std::size_t count, std::size_t entry, std::size_t Loop::*entries) const {
    exactly(count);
    const auto* loop = node_of(x_[0]).as<Loop>();
    demand(loop != nullptr && entry < loop->*entries, "the loop has no such entry");
  }

  /// Each is the loop's own, and the body has no others.
  static void has_parameters(const LoopView& loop) {
    NodeMap<bool> listed;
    std::vector<std::size_t> identities;
    for (const Var& var : loop.parameters) {
      const auto* parameter = node_of(var).as<Parameter>();
      demand(parameter != nullptr && parameter->scope == loop.scope, "a parameter is not its loop's");
      listed.try_emplace(&node_of(var));
      identities.push_back(parameter->identity);
    }
    std::ranges::sort(identities);
    demand(std::ranges::adjacent_find(identities) == identities.end(), "a parameter is repeated");
    for (const Var& var : nodes_within(loop.scope, loop.roots))
      demand(!node_of(var).is_one_of<Parameter>() || listed.contains(&node_of(var)),
             "a parameter has no value");
  }

  const Vars& x_;
};

}  // namespace

void demand(bool holds, std::string_view otherwise) {
  if (!holds) reject<ValueError>("the saved graph is not one that symx builds: {}.", otherwise);
}

void check_operands(const Primitive& primitive, const Vars& operands) {
  std::visit(OperandCheck(operands), primitive);
  if (std::holds_alternative<Loop>(primitive)) return;
  const bool reads_a_loop = std::holds_alternative<Final>(primitive) ||
                            std::holds_alternative<Stacked>(primitive) ||
                            std::holds_alternative<Recall>(primitive);
  const std::size_t values = std::holds_alternative<Stabilized>(primitive) ? 1 : operands.size();
  for (std::size_t k = reads_a_loop ? 1 : 0; k < values; ++k)
    demand(!node_of(operands[k]).is_one_of<Loop>(), "a loop stands for a value");
}

}  // namespace symx
