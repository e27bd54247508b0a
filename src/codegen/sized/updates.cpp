// Decides how each change to an array is made.
#include "codegen/sized/updates.hpp"

#include <algorithm>

#include "codegen/sized/reads.hpp"
#include "core/support.hpp"

namespace symx {
namespace {

/// A chain of choices costs its length at every element, which this many of them make dearer than launches.
bool is_too_long(std::int64_t chain, std::int64_t elements) {
  return chain > kTinyExtent && elements > (1 << 18) / chain;
}

/// Whether each position is a fixed one or steps evenly along one axis, and together they tell every element
/// of the selection apart.
bool is_invertible(const Indices& target, const Sizes& selection) {
  const auto steps_evenly = [](const IndexExpr& index) {
    return index.terms().empty() ||
           (index.is_linear() && index.terms().size() == 1 && index.terms()[0].coefficient.is_constant());
  };
  return std::all_of(target.begin(), target.end(), steps_evenly) &&
         axes_of(target) == axes_of(own_indices(selection));
}

constexpr std::int64_t kLongestFusedChain = 12;

/// A GPU keeps an order by having every warp read all the positions, which suits no more than these.
constexpr std::int64_t kMostInOrder = 1 << 15;

}  // namespace

Shaped Updater::scatter(const Request& request) {
  const Shaped& base = request.operands[Scatter::kBase];
  const Sizes& selection = request.selection;
  const std::int64_t count = product(selection).value();
  const std::int64_t size = product(base.shape).value();
  if (count == 0) return base;
  const Shaped& values = request.operands[Scatter::kValues];
  const std::span<const Shaped> positions = request.operands.subspan(Scatter::kPositions);

  if (const auto axis = in_registers_ ? tiny_data_axis(builder_, base, positions, selection) : std::nullopt)
    return at_each_position(request, *axis);
  Indices target;
  for (std::size_t axis = 0; axis < positions.size(); ++axis) {
    if (const auto index =
            base.shape[axis].is(1) ? IndexExpr() : as_index(builder_, positions[axis], selection))
      target.push_back(*index);
  }
  auto [combine, repeats] = request.how;
  const std::int64_t chain = chain_lengths_[*base.node] + 1;
  if (target.size() == positions.size() && is_invertible(target, selection)) {
    // Once every element is computed anyway, another choice costs less than a kernel.
    const bool is_in_memory =
        builder_.graph()[*base.node].is_leaf() || builder_.graph()[*base.node].runs_alone();
    if (in_registers_ || 4 * count > size ||
        !((request.overwrites_variable && is_in_memory) || is_too_long(chain, size)))
      return as_link(choose(base, builder_.broadcast(values, selection), target, combine), chain);
    repeats = Repeats::never;
  }
  if (combine == Op::add && real_dtype(base.dtype) == DType::float32 &&
      count > std::max<std::int64_t>(size, 1024))
    return in_double_precision(request);
  if (repeats == Repeats::in_any_order && combine == Op::add && is_inexact(base.dtype) &&
      target_.deterministic)
    repeats = Repeats::in_order;
  if (target_.is_gpu && repeats == Repeats::in_order && !combine && count > std::max(kMostInOrder, size / 64))
    return last_writer_wins(request);

  Sizes strides = row_major_strides(base.shape);
  for (std::size_t axis = 0; axis < strides.size(); ++axis)
    strides[axis] = base.shape[axis].is(1) ? 0 : strides[axis];
  const SplitAddress address = split_address(builder_, positions, strides, selection);
  std::vector<Shaped> operands{values};
  if (address.rest) operands.push_back(*address.rest);
  return as_link(
      in_place(base, {combine, repeats, selection, address.linear}, operands, request.overwrites_variable),
      chain);
}

Shaped Updater::concatenate(int axis, std::span<const Shaped> parts, const Sizes& shape) {
  const bool is_long = !in_registers_ && is_too_long(std::ssize(parts), product(shape).value());
  std::optional<Shaped> result;
  if (is_long) result = builder_.fill({0, parts[0].dtype}, shape);
  Size start = 0;
  std::int64_t chain = 1;
  for (const Shaped& part : parts) {
    if (!part.node) continue;
    chain = std::max(chain, chain_lengths_[*part.node] + 1);
    Indices indices = own_indices(result ? part.shape : shape);
    if (!result) {
      // The first part stands wherever no other does.
      const bool is_alone = part.shape[axis].value() == shape[axis].value();
      if (!is_alone) indices[axis] = indices[axis].clamped(part.shape[axis]);
      result = builder_.reindex(part, indices, shape);
    } else {
      indices[axis] = indices[axis] + start;
      const IndexExpr address = address_of(indices, row_major_strides(shape));
      result = is_long ? in_place(*result, {std::nullopt, Repeats::never, part.shape, address}, {part}, false)
                       : choose(*result, part, indices, std::nullopt);
    }
    start = start + part.shape[axis];
  }
  return as_link(*result, chain);
}

/// Each link may read the links before it at places of its own, so a chain that fused whole would grow as its
/// square.
Shaped Updater::as_link(Shaped value, std::int64_t length) {
  if (length % kLongestFusedChain == 0 && !builder_.graph()[*value.node].runs_alone())
    value = builder_.copy(value, true);
  chain_lengths_[*value.node] = length;
  return value;
}

/// With more values than elements some sums are long, and the wider copy is the smaller part of the cost.
Shaped Updater::in_double_precision(Request request) {
  const DType dtype = request.operands[Scatter::kBase].dtype;
  const auto converted = [&](const Shaped& value, DType to) {
    const auto cast = [&](const Shaped& x) { return builder_.map({Op::cast, real_dtype(to)}, {x}, x.shape); };
    if (!is_complex(to)) return cast(value);
    const auto part = [&](Op op) {
      return cast(builder_.map({op, real_dtype(value.dtype)}, {value}, value.shape));
    };
    return builder_.map({Op::complex, to}, {part(Op::real), part(Op::imag)}, value.shape);
  };
  std::vector<Shaped> operands(request.operands.begin(), request.operands.end());
  for (const std::size_t k : {Scatter::kBase, Scatter::kValues})
    operands[k] = converted(operands[k], promote(dtype, DType::float64));
  request.operands = operands;
  request.overwrites_variable = false;
  return converted(scatter(request), dtype);
}

/// Each element works out which of the values, if any, lands on it.
Shaped Updater::choose(const Shaped& base, const Shaped& values, const Indices& target,
                       std::optional<Op> combine) {
  const Sizes& shape = base.shape;
  const Indices own = own_indices(shape);
  const Sizes extents = without_unit_axes(values.shape);
  Indices source(extents.size());
  AxisSet found = 0;
  std::optional<Shaped> lands;
  const auto require = [&](const IndexExpr& position, const Size& extent) {
    if (position.is_within(extent) == true) return;
    const Shaped inside = builder_.add(sized::Inside{position, extent}, DType::boolean, shape);
    lands = lands ? builder_.apply(Op::bit_and, {*lands, inside}, shape) : inside;
  };

  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const IndexExpr& index = target[axis];
    if ((index.axes() & ~found) == 0) {
      require(own[axis] - index.substitute(source), 1);
      continue;
    }
    found |= index.axes();
    const int from = index.terms()[0].atom.axis;
    const std::int64_t step = index.terms()[0].coefficient.value();
    const IndexExpr distance = (own[axis] - index.offset()) * (step > 0 ? 1 : -1);
    if (extents[from].value() == shape[axis].value()) {
      source[from] = step > 0 ? own[axis] : (shape[axis] - 1) - own[axis];
      continue;
    }
    const Size span = (extents[from] - 1) * std::abs(step) + 1;
    require(distance, span);
    require(distance.clamped(span) % std::abs(step), 1);
    source[from] = distance.clamped(span) / std::abs(step);
  }
  Shaped changed = builder_.reindex({values.node, extents, values.dtype}, source, shape);
  if (combine) changed = builder_.apply(*combine, {base, changed}, shape);
  return lands ? builder_.apply(Op::where, {*lands, changed, base}, shape) : changed;
}

Shaped Updater::in_place(const Shaped& base, sized::Scatter how, std::vector<Shaped> operands,
                         bool overwrites_variable) {
  const SizedNode& node = builder_.graph()[*base.node];
  const bool is_packed =
      !node.is_leaf() || (node.is_one_of<sized::Load>() && !node.shape.empty() &&
                          builder_.graph().strides_of(*base.node) == row_major_strides(node.shape));
  std::vector<NodeId> ids{is_packed ? *base.node : *builder_.copy(base).node};
  for (Shaped& operand : operands) {
    // The kernel must not read what it is changing, nor begin on a variable before the checks are made.
    const Hazards hazards = hazards_of(*operand.node);
    if (hazards.reads_changing_memory || (hazards.can_fault && overwrites_variable))
      operand = builder_.copy(operand, true);
    ids.push_back(*builder_.broadcast(operand, how.selection).node);
  }
  how.selection = without_unit_axes(how.selection);
  return builder_.add(std::move(how), base.dtype, base.shape, std::move(ids));
}

/// Sets every position along a tiny axis, to its old value unless it is the one that the data picks. If an
/// element may be reached twice, that does not become a choice, and the lane loop that asked is given up.
Shaped Updater::at_each_position(const Request& request, std::size_t axis) {
  const Sizes& selection = request.selection;
  const Shaped& values = request.operands[Scatter::kValues];
  const Shaped& picked = request.operands[Scatter::kPositions + axis];
  std::vector<Shaped> operands = to_vector(request.operands);
  Shaped& result = operands[Scatter::kBase];
  for (std::int64_t k = 0; k < result.shape[axis].value(); ++k) {
    const Shaped position = operands[Scatter::kPositions + axis] =
        builder_.add(sized::Position{Size(k)}, DType::int64, {});
    const Shaped old =
        gather_by_choices(builder_, result, std::span(operands).subspan(Scatter::kPositions), selection);
    const Shaped changed =
        request.how.combine ? builder_.apply(*request.how.combine, {old, values}, selection) : values;
    const Shaped is_picked = builder_.apply(Op::equal, {picked, position}, picked.shape);
    operands[Scatter::kValues] = builder_.apply(Op::where, {is_picked, changed, old}, selection);
    result = scatter({{std::nullopt, Repeats::never}, operands, selection, false});
  }
  return result;
}

/// Finds for each element the last turn that writes it, which needs no order, and then reads that turn's
/// value.
Shaped Updater::last_writer_wins(const Request& request) {
  const Shaped& base = request.operands[Scatter::kBase];
  const Sizes& selection = request.selection;
  std::vector<Shaped> operands(request.operands.begin(), request.operands.end());
  operands[Scatter::kBase] = builder_.fill({-1, DType::int64}, base.shape);
  operands[Scatter::kValues] =
      builder_.add(sized::Position{address_of(own_indices(selection), row_major_strides(selection))},
                   DType::int64, selection);
  const Shaped last = scatter({{Op::maximum, Repeats::in_any_order}, operands, selection, false});

  const Shaped zero = builder_.number(0);
  const Shaped values = builder_.reshape(builder_.broadcast(request.operands[Scatter::kValues], selection),
                                         {product(selection)});
  const Shaped written = build_gather(
      builder_, values, std::array{builder_.apply(Op::maximum, {last, zero}, base.shape)}, base.shape);
  return builder_.apply(Op::where, {builder_.apply(Op::less, {last, zero}, base.shape), base, written},
                        base.shape);
}

Updater::Hazards Updater::hazards_of(NodeId id) {
  while (std::ssize(hazards_) <= id) {
    const SizedNode& node = builder_.graph()[static_cast<NodeId>(hazards_.size())];
    const auto* load = node.as<sized::Load>();
    const auto* copy = node.as<sized::Copy>();
    Hazards own{node.is_one_of<sized::Scatter>() || (load != nullptr && contains(overwritten_, load->source)),
                node.can_fault()};
    for (const NodeId operand :
         node.runs_alone() || (copy != nullptr && copy->is_stored) ? std::vector<NodeId>() : node.operands) {
      own.reads_changing_memory |= hazards_[operand].reads_changing_memory;
      own.can_fault |= hazards_[operand].can_fault;
    }
    hazards_.push_back(own);
  }
  return hazards_[id];
}

}  // namespace symx
