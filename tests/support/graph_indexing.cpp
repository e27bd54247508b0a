// The indexing steps of random graphs: slices, gathers, pads, rolls, joins, writes and running sums.
#include <algorithm>
#include <variant>

#include "support/graph_builder.hpp"
#include "support/positions.hpp"

namespace tests {

/// One entry for each axis of a term, and what they select.
struct GraphBuilder::Subscripts {
  std::vector<std::variant<sx::Slice, Var>> entries;
  std::string text;
  Shape shape;
  /// The most times that one element can be selected.
  double repeats = 1;
};

namespace {

/// Spreads the entries into the pack that indexing takes.
template <class Result, class Action, class... Entries>
Result spread(const std::vector<std::variant<sx::Slice, Var>>& entries, const Action& action,
              const Entries&... first) {
  if constexpr (sizeof...(first) < kMaxGraphRank) {
    if (sizeof...(first) < entries.size()) {
      return std::visit([&](const auto& next) { return spread<Result>(entries, action, first..., next); },
                        entries[sizeof...(first)]);
    }
  }
  return action(first...);
}

Range either(const Range& a, const Range& b) {
  return {std::max(a.bound, b.bound), std::max(a.fraction_bits, b.fraction_bits), std::max(a.error, b.error)};
}

std::string spelled(std::optional<std::int64_t> bound) { return bound ? std::to_string(*bound) : ""; }

}  // namespace

void GraphBuilder::add_indexing_step(const Term& x) {
  if (x.rank() == 0) return;
  const int kind = random_.between(0, 99), axis = random_.between(0, x.rank() - 1);
  if (kind < 38) return read_part(x);
  if (kind < 60) return static_cast<void>(write_part(x));
  if (kind < 70) return pad_axes(x);
  if (kind < 81) return join(x, axis);
  const std::string along = " along " + std::to_string(axis);
  if (kind < 88) {
    const int shift = random_.between(-40, 40);
    add("roll by " + std::to_string(shift) + along, {x}, roll(x.var, integer(shift, x), axis), x.shape,
        x.range);
  } else if (kind < 92) {
    add("flip" + along, {x}, flip(x.var, axis), x.shape, x.range);
  } else {
    const Var sums = cumsum(x.var, axis);
    const double count = static_cast<double>(x.shape[axis]);
    add("cumsum" + along, {x}, sums, x.shape, running_sum_range(x.range, count, sums.dtype()));
  }
}

Var GraphBuilder::side_input(const Array& value) {
  const bool is_constant = graph_.inputs.size() == kMaxInputs || random_.chance(0.2);
  graph_.recipe += std::string(is_constant ? "  with a constant " : "  with an input ") +
                   to_string(value.dtype()) + " " + to_string(value.shape()) + "\n";
  if (is_constant) return sx::constant(value);
  graph_.arguments.push_back(value);
  return graph_.inputs.emplace_back(sx::tensor(value.dtype(), value.rank()));
}

Var GraphBuilder::integer(std::int64_t value, const Term& x) {
  const int kind = random_.between(0, 3), axis = random_.between(0, x.rank() - 1);
  if (kind == 0 && graph_.inputs.size() < kMaxInputs) {
    graph_.recipe += "  with " + std::to_string(value) + " as an input\n";
    graph_.arguments.emplace_back(value);
    return graph_.inputs.emplace_back(sx::scalar<std::int64_t>());
  }
  if (kind != 1) return value;
  graph_.recipe += "  with " + std::to_string(value) + " from extent " + std::to_string(axis) + "\n";
  return x.var.shape(axis) + (value - x.shape[axis]);
}

Var GraphBuilder::index_array(const Shape& shape, std::int64_t extent) {
  for (const Term& term : terms_) {
    if (term.shape != shape || !is_integer(term.dtype()) || random_.chance(0.5)) continue;
    graph_.recipe += "  with v" + std::to_string(term.id) + " modulo " + std::to_string(extent) + "\n";
    return cast(term.var, DType::int64) % extent;
  }
  const DType dtype = random_.one_of<DType>(
      {DType::int64, DType::int64, DType::int32, DType::uint32, extent <= 128 ? DType::int8 : DType::uint64});
  const int last = static_cast<int>(extent) - 1, first = is_signed(dtype) ? -last - 1 : 0;
  return side_input(tabulated(dtype, shape, [&](std::int64_t) { return random_.between(first, last); }));
}

std::int64_t GraphBuilder::append_slice(const Term& x, int axis, Subscripts& subscripts) {
  const int extent = static_cast<int>(x.shape[axis]);
  const int step = random_.one_of<int>({1, 1, 1, 1, 2, 3, -1, -1, -2, 7});
  // Most bounds lie near their own end of the axis, so that few slices are empty.
  const auto choose_bound = [&](bool is_low) -> std::optional<std::int64_t> {
    if (random_.chance(0.3)) return std::nullopt;
    if (random_.chance(0.1)) return random_.between(-extent - 2, extent + 2);
    const int margin = random_.between(0, extent / 3), position = is_low ? margin : extent - margin;
    return position < extent && random_.chance(0.5) ? position - extent : position;
  };
  const std::optional<std::int64_t> start = choose_bound(step > 0), stop = choose_bound(step < 0);
  sx::Slice slice{.step = step};
  if (start) slice.start = integer(*start, x);
  if (stop) slice.stop = integer(*stop, x);
  subscripts.entries.emplace_back(slice);
  subscripts.text += spelled(start) + ":" + spelled(stop) + ":" + std::to_string(step);
  return std::ssize(slice_positions(extent, start, stop, step));
}

GraphBuilder::Subscripts GraphBuilder::choose_subscripts(const Term& x) {
  const bool gathers = random_.chance(0.45);
  Shape index_shape{random_.one_of<int>({1, 2, 3, 7, 17, 33, 130, x.rank() == 1 ? 3000 : 9})};
  if (random_.chance(0.2)) index_shape.push_back(3);

  Subscripts subscripts;
  Longs kept;
  // Integers count as index arrays of rank 0, as in NumPy.
  std::vector<int> indexed;
  Shape joint;
  const int certain = random_.between(0, x.rank() - 1);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int extent = static_cast<int>(x.shape[axis]);
    subscripts.text += axis == 0 ? "[" : ", ";
    if (axis != certain && random_.chance(0.55)) {
      subscripts.entries.emplace_back(sx::Slice{});
      subscripts.text += ":";
      kept.push_back(extent);
    } else if (extent > 0 && gathers && (axis == certain || random_.chance(0.4))) {
      Shape shape = index_shape;
      if (axis != certain && random_.chance(0.4)) shape[0] = 1;
      subscripts.entries.emplace_back(index_array(shape, extent));
      subscripts.text += "indices " + to_string(shape);
      joint = *broadcast_shapes(joint, shape);
      indexed.push_back(axis);
    } else if (extent > 0 && random_.chance(0.2)) {
      const int index = random_.between(-extent, extent - 1);
      subscripts.entries.emplace_back(integer(index, x));
      subscripts.text += std::to_string(index);
      indexed.push_back(axis);
    } else {
      kept.push_back(append_slice(x, axis, subscripts));
    }
  }
  subscripts.text += "]";
  const bool adjacent = !indexed.empty() && indexed.back() - indexed.front() + 1 == std::ssize(indexed);
  kept.insert(kept.begin() + (adjacent ? indexed.front() : 0), joint.begin(), joint.end());
  subscripts.shape = kept;
  subscripts.repeats = static_cast<double>(size_of(joint));
  return subscripts;
}

void GraphBuilder::read_part(const Term& x) {
  const Subscripts subscripts = choose_subscripts(x);
  const auto read = spread<Var>(subscripts.entries, x.var);
  add(subscripts.text, {x}, read, subscripts.shape, x.range);
}

std::optional<Term> GraphBuilder::values_for(const Term& x, const Shape& shape) {
  std::vector<Term> fitting;
  for (const Term& term : terms_) {
    if (broadcast_shapes(shape, term.shape) == shape) fitting.push_back(term);
  }
  Term source = !fitting.empty() && random_.chance(0.6) ? random_.one_of(fitting) : add_leaf(shape);
  if (source.dtype() == x.dtype()) return source;
  return add("cast", {source}, cast(source.var, x.dtype()), source.shape, source.range);
}

std::optional<Term> GraphBuilder::write_part(const Term& x) {
  Subscripts subscripts{.text = "a mask"};
  if (random_.chance(0.1)) {
    const Shape leading = Longs(x.shape.begin(), x.shape.begin() + random_.between(1, x.rank()));
    subscripts.entries.emplace_back(
        side_input(tabulated(DType::boolean, leading, [&](std::int64_t) { return random_.between(0, 1); })));
  } else {
    subscripts = choose_subscripts(x);
  }
  if (!has_room_for(subscripts.shape)) return std::nullopt;
  const std::optional<Term> values = values_for(x, subscripts.shape);
  if (!values) return std::nullopt;

  // The order of complex numbers is not continuous, so rounding could tip it.
  const Write write = kWrites[random_.between(0, is_complex(x.dtype()) ? 1 : 3)];
  Range range = either(x.range, values->range);
  if (write == Write::add) range = running_sum_range(range, subscripts.repeats + 1, x.dtype());
  const auto selection =
      spread<sx::Selection>(subscripts.entries, [&](const auto&... entries) { return x.var.at(entries...); });
  return add(name_of(write) + " at " + subscripts.text, {x, *values}, write_to(selection, write, values->var),
             x.shape, range);
}

void GraphBuilder::pad_axes(const Term& x) {
  const int mode = size_of(x.shape) == 0 ? 0 : std::max(random_.between(-1, 3), 0);
  std::vector<std::array<std::int64_t, 2>> widths(x.rank());
  std::string text = "pad in mode " + std::to_string(mode) + " by";
  Shape shape = x.shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    for (std::int64_t& width : widths[axis]) {
      width = random_.one_of<int>({0, 0, 0, 1, 1, 2, 5});
      shape[axis] += width;
      text += " " + std::to_string(width);
    }
  }
  add(text, {x}, pad(x.var, widths, static_cast<sx::Edge>(mode)), shape, x.range);
}

void GraphBuilder::join(const Term& x, int axis) {
  const auto fits = [&](const Term& term) {
    Shape shape = term.shape;
    if (term.rank() == x.rank()) shape[axis] = x.shape[axis];
    return shape == x.shape;
  };
  std::vector<Term> fitting, parts{x};
  std::copy_if(terms_.begin(), terms_.end(), std::back_inserter(fitting), fits);
  for (int more = random_.one_of<int>({1, 1, 1, 2, 3, 9}); more > 0; --more) {
    Shape shape = x.shape;
    shape[axis] = random_.one_of<int>({0, 1, 2, 3, 9});
    const Term part =
        more == 1 && has_room_for(shape) && random_.chance(0.5) ? add_leaf(shape) : random_.one_of(fitting);
    parts.insert(random_.chance(0.5) ? parts.begin() : parts.end(), part);
  }
  sx::Vars vars;
  Shape shape = x.shape;
  shape[axis] = 0;
  Range range;
  for (const Term& part : parts) {
    vars.push_back(part.var);
    shape[axis] += part.shape[axis];
    range = either(range, part.range);
  }
  add("concatenate along " + std::to_string(axis), parts, concatenate(vars, axis), shape, range);
}

}  // namespace tests
