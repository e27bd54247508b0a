// What the loops of one lane kernel share.
#include "codegen/loops/lane_kernel.hpp"

#include <algorithm>

#include "core/support.hpp"

namespace symx {
namespace {

constexpr std::int64_t kMostOwnElements = 64;  // of one array
constexpr std::size_t kMostLoops = 64;

bool fits_one_lane(const Size& extent) { return extent.is_constant() && extent.value() <= 2 * kTinyExtent; }

}  // namespace

Sizes LaneKernel::lanes_of(const Sizes& shape, int whole_axes) {
  Sizes lanes;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (axis < whole_axes || !fits_one_lane(shape[axis])) lanes.push_back(shape[axis]);
  }
  return lanes;
}

/// Any way of lining its axes up with the lanes gives right results.
std::vector<Indices> LaneKernel::own_elements(const Sizes& shape) const {
  const Sizes& lanes = kernel.domain.extents;
  std::vector<Indices> elements(1);
  AxisSet taken = 0;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    std::vector<int> free =
        kernel.domain.axes_in(axis < whole_axes_ || !fits_one_lane(shape[axis]) ? ~taken : 0);
    std::erase_if(free, [&](int lane) { return lanes[lane].value() != shape[axis].value(); });
    std::stable_partition(free.begin(), free.end(), [&](int lane) { return lanes[lane] == shape[axis]; });
    Indices choices;
    if (!free.empty()) {
      taken |= bit(free[0]);
      choices = {IndexExpr::axis(free[0], lanes[free[0]])};
    } else {
      require(fits_one_lane(shape[axis]) && std::ssize(elements) * shape[axis].value() <= kMostOwnElements,
              "its arrays do not line up");
      for (std::int64_t i = 0; i < shape[axis].value(); ++i) choices.emplace_back(i);
    }
    for (const Indices& before : std::exchange(elements, {})) {
      for (const IndexExpr& index : choices) elements.push_back(concatenated(before, Indices{index}));
    }
  }
  return elements;
}

IndexExpr LaneKernel::computed_index(ExprId number, const Size& extent) {
  if (!contains(computed_, number)) computed_.push_back(number);
  const auto axis = std::ssize(kernel.domain.extents) +
                    (std::find(computed_.begin(), computed_.end(), number) - computed_.begin());
  require(axis < 64, "it has too many inner loops");
  return IndexExpr::axis(static_cast<int>(axis), extent);
}

std::pair<IndexExpr, std::optional<ExprId>> LaneKernel::split(const IndexExpr& index) {
  Indices without = identity_indices(kernel.domain.extents);
  std::optional<ExprId> sum;
  for (const ExprId number : computed_) {
    const std::optional<Size> stride = index.stride(static_cast<int>(without.size()));
    require(stride.has_value(), "it reads an array at positions that are not evenly spaced");
    without.emplace_back();
    if (*stride == 0) continue;
    const ExprId term = *stride == 1 ? number : builder.apply(Op::multiply, {number, builder.index(*stride)});
    sum = sum ? builder.apply(Op::add, {*sum, term}) : term;
  }
  return {index.substitute(without), sum};
}

ExprId LaneKernel::number(const IndexExpr& index) {
  const auto [rest, sum] = split(index);
  if (!sum) return builder.index(rest);
  return rest == IndexExpr() ? *sum : builder.apply(Op::add, {*sum, builder.index(rest)});
}

int LaneKernel::add_loop() {
  const auto loop = static_cast<int>(kernel.loops.size());
  require(kernel.loops.size() < kMostLoops, "it has too many inner loops");
  kernel.loops.push_back({builder.add({.kind = Expr::kStep, .dtype = DType::int64, .source = loop})});
  return loop;
}

IndexExpr LaneKernel::with_axes_of(const Indices& indices) const {
  const Indices axes = kernel.domain.indices_of(axes_of(indices));
  return address_of(axes, Sizes(axes.size(), 1));
}

int LaneKernel::add_register(int loop, ExprId first, const Indices& varying) {
  const auto number = static_cast<int>(kernel.loops[loop].registers.size());
  const ExprId current = builder.add({.kind = Expr::kRegister,
                                      .dtype = builder.dtype(first),
                                      .source = loop,
                                      .part = number,
                                      .index = with_axes_of(varying)});
  kernel.loops[loop].registers.push_back({current, first, current});
  return number;
}

ExprId LaneKernel::final_value(int loop, int number) {
  Expr expr = kernel[kernel.loops[loop].registers[number].current];
  expr.kind = Expr::kFinal;
  return builder.add(std::move(expr));
}

}  // namespace symx
