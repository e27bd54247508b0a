// The structure of random graphs: leaves, broadcasts, views, reduced axes, products and updates.
#include "support/graph_builder.hpp"

#include <algorithm>
#include <cstdlib>

namespace tests {
namespace {

constexpr std::int64_t kMaxElements = 100'000;
// Keeps the interpreter's matrix products quick.
constexpr std::int64_t kMaxMultiplications = 2'000'000;

std::int64_t choose_extent(Random& random) {
  if (random.chance(0.03)) return 0;
  return random.one_of<std::int64_t>({1, 2, 3, 3, 7, 9, 17, 33, 130});
}

/// Counts an empty axis as one element, since reducing it away leaves the others.
std::int64_t room_for(const Shape& shape) {
  std::int64_t room = 1;
  for (const std::int64_t extent : shape) room *= std::max<std::int64_t>(extent, 1);
  return room;
}

Shape choose_shape(Random& random) {
  const int rank = random.one_of<int>({1, 2, 2, 2, 3, 3, 4});
  const int long_axis = random.chance(0.2) ? random.between(0, rank - 1) : -1;
  for (;;) {
    Shape shape;
    for (int axis = 0; axis < rank; ++axis) {
      shape.push_back(axis == long_axis ? random.between(2000, rank == 1 ? 99'000 : 12'000)
                                        : choose_extent(random));
    }
    if (room_for(shape) <= kMaxElements) return shape;
  }
}

/// Drops some leading axes and sets some others to 1.
Shape shrink(const Shape& shape, Random& random) {
  const int rank = static_cast<int>(shape.size());
  Shape smaller;
  for (int axis = random.chance(0.3) ? random.between(0, rank) : 0; axis < rank; ++axis) {
    smaller.push_back(random.chance(0.2) ? 1 : shape[axis]);
  }
  return smaller;
}

Longs to_list(const Shape& shape) { return {shape.begin(), shape.end()}; }

}  // namespace

GraphBuilder::GraphBuilder(std::uint64_t seed) : random_(seed) {}

RandomGraph GraphBuilder::build() {
  add_leaf(choose_shape(random_));
  const int wanted = random_.between(10, 25);
  while (operations_ < wanted) add_step();
  choose_updates();
  for (const Term& term : terms_) {
    if (!consumed_[term.id] || random_.chance(0.05)) graph_.outputs.push_back(term);
  }
  return graph_;
}

void GraphBuilder::add_step() {
  const Term x = pick();
  if (random_.chance(0.3)) return add_indexing_step(x);
  const int kind = random_.between(0, 99);
  if (kind < 20) return add_unary(x);
  if (kind < 52) return combine(x, partner_for(x.shape));
  if (kind < 70) return reduce(x);
  if (kind < 77) return multiply_matrices(x);
  if (kind < 85) return transpose_axes(x);
  if (kind < 92) return reshape_axes(x);
  change_unit_axes(x);
}

Range GraphBuilder::running_sum_range(const Range& term, double count, DType /*dtype*/) const {
  return {term.bound * count, term.fraction_bits, term.error * count};
}

bool GraphBuilder::has_room_for(const Shape& shape) {
  return room_for(shape) <= kMaxElements && shape.size() <= kMaxGraphRank;
}

Term GraphBuilder::pick() {
  const int last = static_cast<int>(terms_.size()) - 1;
  const int first = random_.chance(0.6) ? std::max(0, last - 1) : 0;
  const Term& term = terms_[random_.between(first, last)];
  // A second draw keeps graphs from collapsing into scalars after a reduction.
  return room_for(term.shape) > 1 ? term : terms_[random_.between(0, last)];
}

Term GraphBuilder::record(const std::string& text, const Var& var, const Shape& shape, const Range& range) {
  const int id = static_cast<int>(terms_.size());
  const std::string name = "v" + std::to_string(id);
  graph_.recipe += name + " = " + text + ": " + to_string(var.dtype()) + " " + to_string(shape) + "\n";
  consumed_.push_back(false);
  return terms_.emplace_back(Term{var, shape, range, id});
}

std::optional<Term> GraphBuilder::add(const std::string& operation, const std::vector<Term>& operands,
                                      const Var& var, const Shape& shape, const Range& range) {
  const std::optional<Range> settled = settle(var.dtype(), range);
  if (!settled || !has_room_for(shape)) return std::nullopt;
  std::string text = operation + " of";
  for (const Term& operand : operands) {
    text += " v" + std::to_string(operand.id);
    consumed_[operand.id] = true;
  }
  ++operations_;
  return record(text, var, shape, *settled);
}

Array GraphBuilder::random_array(DType dtype, const Shape& shape) {
  Numbers values(size_of(shape));
  for (Number& value : values) value = choose_value(dtype);
  return make_array(dtype, shape, values);
}

Shape GraphBuilder::shuffled_axes(int rank) {
  Shape axes;
  for (int axis = 0; axis < rank; ++axis) {
    axes.push_back(axis);
    std::swap(axes[axis], axes[random_.between(0, axis)]);
  }
  return axes;
}

Array GraphBuilder::strided_argument(DType dtype, const Shape& shape) {
  Shape strides = shape;
  std::int64_t offset = random_.between(0, 3), span = 1, length = offset + 1;
  for (const std::int64_t axis : shuffled_axes(static_cast<int>(shape.size()))) {
    const std::int64_t last = std::max<std::int64_t>(shape[axis] - 1, 0);
    strides[axis] = span * random_.one_of<int>({1, 1, 1, 1, 2, -1, -1, 0});
    const std::int64_t reach = std::abs(strides[axis]) * last;
    if (strides[axis] < 0) offset += reach;
    length += reach;
    span += reach + random_.between(0, 1);
  }
  const Array storage = random_array(dtype, {length});
  const sx::Device device = random_.chance(0.5) ? sx::current_device() : sx::Device::cpu();
  return view_of(graph_.storage.emplace_back(storage.to(device)), offset, shape, strides);
}

Term GraphBuilder::add_leaf(const Shape& shape) {
  const DType dtype = choose_dtype();
  const int kind = random_.between(0, 9);
  if (kind == 0 || graph_.inputs.size() == kMaxInputs) {
    return record("constant", sx::constant(random_array(dtype, shape)), shape, leaf_range(dtype));
  }
  if (kind <= 2) {
    const Array initial = random_array(dtype, shape);
    const sx::Shared variable = sx::shared(initial);
    Term term = record("shared", variable, shape, leaf_range(dtype));
    graph_.states.push_back({variable, initial, term});
    return term;
  }
  Shape declared = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (random_.chance(0.75)) declared[axis] = sx::dynamic;
  }
  const Array argument = kind <= 5 ? strided_argument(dtype, shape) : random_array(dtype, shape);
  graph_.arguments.push_back(argument);
  const std::string text =
      "input declared " + to_string(declared) + " with strides " + to_string(argument.strides());
  return record(text, graph_.inputs.emplace_back(sx::input(dtype, declared)), shape, leaf_range(dtype));
}

Term GraphBuilder::partner_for(const Shape& shape) {
  if (random_.chance(0.65)) {
    std::vector<Term> fitting;
    for (const Term& term : terms_) {
      const std::optional<Shape> joint = broadcast_shapes(shape, term.shape);
      if (joint && room_for(*joint) <= kMaxElements) fitting.push_back(term);
    }
    if (!fitting.empty()) return random_.one_of(fitting);
  }
  Shape other = shrink(shape, random_);
  for (std::size_t back = 1; back <= other.size(); ++back) {
    const bool widens = shape[shape.size() - back] == 1 && random_.chance(0.3);
    const std::int64_t extent = choose_extent(random_);
    if (!widens || room_for(shape) * extent > kMaxElements) continue;
    other[other.size() - back] = extent;
    break;
  }
  return add_leaf(other);
}

void GraphBuilder::combine(const Term& a, const Term& b) {
  const std::optional<Shape> shape = broadcast_shapes(a.shape, b.shape);
  if (!shape) return;
  const bool swapped = random_.chance(0.5);
  add_binary(swapped ? b : a, swapped ? a : b, *shape);
}

void GraphBuilder::reduce(const Term& x) {
  if (x.rank() == 0) return;
  Reduced over{.keep = random_.chance(0.6) ? sx::keepdims : sx::Keep::no};
  const int certain = random_.chance(0.4) ? x.rank() - 1 : random_.between(0, x.rank() - 1);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis == certain || random_.chance(0.25)) {
      over.axes.push_back(random_.chance(0.5) ? axis : axis - x.rank());
      over.count *= static_cast<double>(x.shape[axis]);
      if (over.keep == sx::keepdims) over.shape.push_back(1);
    } else {
      over.shape.push_back(x.shape[axis]);
    }
  }
  const std::optional<Term> result = add_reduction(x, over);
  if (result && random_.chance(0.7)) combine(x, *result);
}

void GraphBuilder::multiply_matrices(const Term& a) {
  if (a.rank() == 0) return;
  const std::int64_t inner = a.shape[a.rank() - 1];
  const Shape a_batch = Longs(a.shape.begin(), a.shape.end() - std::min(a.rank(), 2));

  // The right operand's batch axes never widen the left's.
  Shape b_shape = random_.chance(0.4) ? shrink(a_batch, random_) : Shape{};
  const bool is_vector = b_shape.empty() && random_.chance(0.25);
  b_shape.push_back(inner);
  Shape shape = Longs(a.shape.begin(), a.shape.end() - 1);
  if (!is_vector) {
    b_shape.push_back(random_.chance(0.3) ? 45 : choose_extent(random_));
    shape.push_back(b_shape[b_shape.size() - 1]);
  }
  if (room_for(b_shape) > kMaxElements || room_for(shape) * inner > kMaxMultiplications) return;

  const auto multiply_by = [&](const std::string& operation, const Term& b, const Var& right,
                               const Shape& result) {
    const Var product = matmul(a.var, right);
    const Range range = matmul_range(a.range, b.range, static_cast<double>(inner), product.dtype());
    add(operation, {a, b}, product, result, range);
  };
  if (a.rank() == 2 && a.shape[0] * room_for(a.shape) <= kMaxMultiplications && random_.chance(0.3)) {
    return multiply_by("matmul with the second transposed", a, a.var.T(), {a.shape[0], a.shape[0]});
  }
  const Term b = add_leaf(b_shape);
  multiply_by("matmul", b, b.var, shape);
}

void GraphBuilder::transpose_axes(const Term& x) {
  if (x.rank() < 2) return;
  const Shape axes = shuffled_axes(x.rank());
  Shape shape;
  for (const std::int64_t axis : axes) shape.push_back(x.shape[axis]);
  add("transpose to " + to_string(axes), {x}, transpose(x.var, axes), shape, x.range);
}

Var GraphBuilder::extent_of(const Term& x, int axis) {
  return random_.chance(0.75) ? x.var.shape(axis) : Var(x.shape[axis]);
}

void GraphBuilder::reshape_axes(const Term& x) {
  if (x.rank() == 0) return;
  Longs shape = to_list(x.shape);
  sx::Vars extents;
  for (int axis = 0; axis < x.rank(); ++axis) extents.push_back(extent_of(x, axis));

  const int axis = random_.between(0, x.rank() - 1);
  const std::int64_t factor = shape[axis] % 3 == 0 ? 3 : 2;
  if (shape[axis] % factor == 0 && random_.chance(0.5)) {
    shape[axis] /= factor;
    extents[axis] = floor_divide(extents[axis], factor);
    shape.insert(shape.begin() + axis + 1, factor);
    extents.insert(extents.begin() + axis + 1, factor);
  } else if (axis > 0 && random_.chance(0.7)) {
    shape[axis - 1] *= shape[axis];
    extents[axis - 1] *= extents[axis];
    shape.erase(shape.begin() + axis);
    extents.erase(extents.begin() + axis);
  } else {
    std::reverse(shape.begin(), shape.end());
    std::reverse(extents.begin(), extents.end());
  }
  if (size_of(shape) > 0 && random_.chance(0.3))
    extents[random_.between(0, static_cast<int>(shape.size()) - 1)] = -1;
  add("reshape", {x}, reshape(x.var, extents), shape, x.range);
}

void GraphBuilder::change_unit_axes(const Term& x) {
  Longs shape = to_list(x.shape);
  const int unit = static_cast<int>(std::find(shape.begin(), shape.end(), 1) - shape.begin());
  const int kind = random_.between(0, 2);
  if (kind == 0 && unit < x.rank()) {
    shape.erase(shape.begin() + unit);
    add("squeeze at " + std::to_string(unit), {x}, squeeze(x.var, unit), shape, x.range);
  } else if (kind == 1) {
    sx::Vars extents;
    for (int axis = 0; axis < x.rank(); ++axis) extents.push_back(extent_of(x, axis));
    const std::int64_t extent = choose_extent(random_);
    if (unit < x.rank()) {
      extents[unit] = shape[unit] = extent;
    } else {
      shape.insert(shape.begin(), extent);
      extents.insert(extents.begin(), extent);
    }
    add("broadcast_to", {x}, broadcast_to(x.var, extents), shape, x.range);
  } else {
    const int axis = random_.between(0, x.rank());
    shape.insert(shape.begin() + axis, 1);
    add("expand_dims at " + std::to_string(axis), {x}, expand_dims(x.var, axis), shape, x.range);
  }
}

void GraphBuilder::write_parts_of_state(std::size_t position) {
  for (int writes = random_.between(1, 2); writes > 0; --writes) {
    const Term current = graph_.states[position].next;
    const std::optional<Term> next = write_part(current);
    if (!next) continue;
    graph_.recipe += "  which updates shared variable " + std::to_string(position) + "\n";
    consumed_[next->id] = true;
    graph_.states[position].next = *next;
  }
}

void GraphBuilder::choose_updates() {
  // By position, since the values of a write may be a new shared variable.
  for (std::size_t position = 0, count = graph_.states.size(); position < count; ++position) {
    if (graph_.states[position].next.rank() > 0 && random_.chance(0.4)) {
      write_parts_of_state(position);
      continue;
    }
    RandomGraph::State& state = graph_.states[position];
    // Keeping the shape lets the update happen in place.
    const bool keeps_shape = random_.chance(0.7);
    std::vector<Term> fitting;
    for (const Term& term : terms_) {
      const bool fits = keeps_shape ? term.shape == state.next.shape : term.rank() == state.next.rank();
      if (fits && term.id != state.next.id) fitting.push_back(term);
    }
    if (fitting.empty()) continue;
    const Term source = random_.one_of(fitting);
    const DType dtype = state.variable.dtype();
    const std::string operation = "update of v" + std::to_string(state.next.id) + " by a cast";
    if (const auto next = add(operation, {source}, cast(source.var, dtype), source.shape, source.range)) {
      consumed_[next->id] = true;
      state.next = *next;
    }
  }
}

}  // namespace tests
