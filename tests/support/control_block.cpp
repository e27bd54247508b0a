// The arithmetic of random programs. No operation lets values grow, so long loops stay well conditioned.
#include "support/control_block.hpp"

#include <algorithm>
#include <span>

#include "support/positions.hpp"

namespace tests {
namespace {

using sx::ellipsis;
using sx::newaxis;
using sx::none;
using sx::slice;

constexpr std::int64_t kSmall = 4;

bool broadcasts_to(const Shape& from, const Shape& to) { return broadcast_shapes(from, to) == to; }

bool starts_with(const Shape& shape, const Shape& front) {
  return front.size() <= shape.size() && std::equal(front.begin(), front.end(), shape.begin());
}

/// Whether one becomes the other without mixing the elements along their first axes.
bool shares_lanes(const Shape& from, const Shape& to) {
  if (broadcasts_to(from, to) || starts_with(to, from)) return true;
  if (to.empty()) return size_of(from) <= kSmall * kSmall;
  return from[0] == to[0];
}

}  // namespace

#define KEEP(expression, shape, ...) keep(expression, shape, #expression, {__VA_ARGS__})

std::string names_of(const Values& values) {
  std::string names;
  for (const Value& value : values) names += (names.empty() ? "" : ", ") + value.name;
  return "{" + names + "}";
}

Shape part_of(const Shape& shape, int first, int last) {
  return Longs(shape.begin() + first, shape.begin() + last);
}

Block::Block(BlockContext& context, std::uint64_t seed, int copies, int depth)
    : context_(context), random_(seed), copies_(copies), depth_(depth) {}

Value Block::input(const Array& argument) {
  const int key = new_seed();
  if (const auto known = context_.inputs.find(key); known != context_.inputs.end()) return known->second;
  const bool is_fixed = key % 3 == 0;
  Bindings& bindings = context_.program.bindings;
  const Value value{is_fixed ? bindings.fixed_input(argument) : bindings.input(argument), argument.shape(),
                    "x" + std::to_string(context_.inputs.size())};
  context_.input_lines += value.name + ": " + to_string(argument.dtype()) + " " + to_string(value.shape) +
                          (is_fixed && value.rank() > 0 ? " fixed" : "");
  if (is_integer(argument.dtype()) && value.rank() == 0)
    context_.input_lines += " = " + std::to_string(argument.item<std::int64_t>());
  context_.input_lines += "\n";
  return context_.inputs[key] = value;
}

Value Block::real_input(const Shape& shape) {
  Random numbers(new_seed());
  return input(random_array(numbers, context_.program.dtype, shape));
}

Value Block::integer_input(int value) { return input(Array(value)); }

Value Block::keep(const Var& var, const Shape& shape, const std::string& text, const Values& with) {
  Value value{var, shape, "v" + std::to_string(names_++)};
  text_ += value.name + " " + to_string(shape) + " = " + text;
  for (std::size_t k = 0; k < with.size(); ++k) {
    text_ += std::string(k == 0 ? "; " : ", ") + "abc"[k] + " = " + with[k].name;
    std::erase_if(unused_, [&](const Value& other) { return other.name == with[k].name; });
  }
  text_ += "\n";
  if (is_inexact(var.dtype())) unused_.push_back(values_.emplace_back(value));
  return value;
}

Value Block::pick() {
  const int last = static_cast<int>(values_.size()) - 1;
  if (random_.chance(0.45)) return values_[last];
  return values_[random_.between(random_.chance(0.8) ? std::min<int>(first_own_, last) : 0, last)];
}

Value Block::partner(const Shape& shape) {
  for (std::size_t i = values_.size(); i-- > 0;) {
    if (broadcasts_to(values_[i].shape, shape) && random_.chance(0.4)) return values_[i];
  }
  if (random_.chance(0.3)) return real_input({});
  Shape smaller = shape;
  if (!shape.empty() && random_.chance(0.15)) smaller[0] = 1;
  return real_input(smaller);
}

Value Block::adapted(const Value& x, const Shape& shape) {
  if (broadcasts_to(x.shape, shape)) return x;
  const int common = std::ranges::mismatch(x.shape, shape).in1 - x.shape.begin();
  Var var = x.var;
  Shape axes, result = part_of(shape, 0, common);
  for (int axis = common; axis < x.rank(); ++axis) axes.push_back(axis);
  const double count = std::max<double>(size_of(part_of(x.shape, common, x.rank())), 1);
  if (!axes.empty()) var = sum(var, axes) / count;
  while (common > 0 && result.size() < shape.size()) {
    var = var(ellipsis, newaxis);
    result.push_back(1);
  }
  return keep(var, result, "the mean of a over " + to_string(axes), {x});
}

Value Block::integer_from(const Value& x, int most) {
  const Var a = x.var;
  return keep(cast(a * 7.3 + 99.37, DType::int64) % (most + 1), x.shape,
              "cast(a * 7.3 + 99.37, int64) % " + std::to_string(most + 1), {x});
}

Value Block::scalar_integer(int most) {
  if (!integers_.empty() && random_.chance(0.4)) {
    const Value outer = random_.one_of(integers_);
    return keep(cast(outer.var + 1, DType::int64) % (most + 1), {}, "(a + 1) % " + std::to_string(most + 1),
                {outer});
  }
  const Value x = pick();
  if (!shares_lanes(x.shape, {}) && context_.kind != BodyKind::mixing) return integer_from(partner({}), most);
  return integer_from(adapted(x, {}), most);
}

Value Block::scalar_condition() {
  const Value x = random_.chance(0.2) ? integer_input(random_.between(0, 1)) : scalar_integer(1);
  const Var a = x.var;
  return KEEP(a == 1, {}, x);
}

Value Block::map(const Value& x) {
  const Var a = x.var;
  const Shape& shape = x.shape;
  const DType dtype = context_.program.dtype;
  const int choice = random_.between(0, 15);
  if (choice == 0) return KEEP(sin(2 * a), shape, x);
  if (choice == 1) return KEEP(log(1 + exp(a)) - 0.7, shape, x);
  if (choice == 2) return KEEP(0.9 * a - 0.1, shape, x);
  if (choice == 3) return KEEP(tanh(a) - 0.3 * stop_gradient(a), shape, x);
  if (choice <= 5) {
    const int seed = new_seed();
    const bool is_normal = choice == 4;
    const std::string text =
        std::string(is_normal ? "normal" : "uniform") + " of seed " + std::to_string(seed);
    return keep(a * cos(context_.form->draw(seed, is_normal, shape, dtype)), shape, "a * cos(" + text + ")",
                {x});
  }
  if (choice <= 7 && !integers_.empty()) {
    const Value step = random_.one_of(integers_);
    const Var b = step.var;
    return KEEP(a * cos(cast(b, dtype)), shape, x, step);
  }
  if (choice == 8) {
    const auto rule = [&](const Var&, const Vars& tangents) { return 0.5 * cos(a) * tangents[0]; };
    return KEEP(custom_jvp(sin(a), {a}, rule), shape, x);
  }
  const Value y = partner(shape);
  const Var b = y.var;
  switch (random_.between(0, 5)) {
    case 0: return KEEP(0.5 * (a - b), shape, x, y);
    case 1: return KEEP(b / (1 + a * a), shape, x, y);
    case 2: return KEEP(where(b > 0.137, cos(a), b), shape, x, y);
    case 3: return KEEP(maximum(a, b - 0.219), shape, x, y);
    case 4: return KEEP(sin(a * b + 1), shape, x, y);
    default: return KEEP(a * cos(b), shape, x, y);
  }
}

Value Block::use_last_axis(const Value& x) {
  const Var a = x.var;
  const Shape& shape = x.shape;
  const std::int64_t n = shape.empty() ? 0 : shape[x.rank() - 1];
  if (n == 0 || n > kSmall) {
    if (x.rank() > 2) return map(x);
    const Value y = partner(shape);
    const Var b = y.var;
    if (random_.chance(0.5)) return KEEP(sx::stack({a, cos(a - b)}, -1), joined(shape, {2}), x, y);
    const Value weights = real_input({3});
    const Var c = weights.var;
    return KEEP(sin(a(ellipsis, newaxis) * c + b(ellipsis, newaxis)), joined(shape, {3}), x, y, weights);
  }
  const Shape front = part_of(shape, 0, x.rank() - 1);
  switch (random_.between(0, 12)) {
    case 0: return KEEP(mean(a, -1), front, x);
    case 1: return KEEP(a(ellipsis, -1), front, x);
    case 2: return KEEP(a - max(a, -1, sx::keepdims) / 2, shape, x);
    case 3: return KEEP(flip(a, -1), shape, x);
    case 4: return KEEP(sin(cumsum(a)), shape, x);
    case 5: return KEEP(cumprod(cos(a)), shape, x);
    case 6: return KEEP(softmax(a), shape, x);
    case 7: return KEEP(a.at(ellipsis, 0).set(sin(a(ellipsis, -1))), shape, x);
    case 8: return KEEP(a / sqrt(1 + sum(a * a, -1, sx::keepdims)), shape, x);
    case 9:
      if (x.rank() > 2) break;
      return KEEP(sin(a(ellipsis, newaxis)) * a(ellipsis, newaxis, sx::all), joined(shape, {n}), x);
    case 10:
      if (x.rank() < 2 || shape[x.rank() - 2] != n) break;
      return KEEP(sin(matmul(a, a)), shape, x);
    default: break;
  }
  const Value matrix = real_input({n, n});
  const Var b = matrix.var;
  return KEEP(sin(matmul(a, b)), shape, x, matrix);
}

Value Block::look_up(const Value& x) {
  const Var a = x.var;
  const int length = random_.one_of<int>({1, 3, 5, 40});
  if (random_.chance(0.15)) {
    const Value samples = real_input({5});
    const Var b = samples.var;
    return KEEP(interp(a, sx::linspace(-1.13, 1.21, 5, b.dtype()), b), x.shape, x, samples);
  }
  const bool reads_own = x.rank() == 1 && x.shape[0] > 0 && random_.chance(0.4);
  const bool reads_rows = !reads_own && x.rank() < 2 && random_.chance(0.25);
  const Value table = reads_own ? x : real_input(reads_rows ? Shape{length, 2} : Shape{length});
  const int last = static_cast<int>(table.shape[0]) - 1;
  Value index = reads_own || random_.chance(0.3) ? scalar_integer(last) : integer_from(x, last);
  if (runs_ && random_.chance(0.5)) {
    index = keep(context_.form->trap(index.var, *runs_), index.shape, "where(this block runs, a, 1000000)",
                 {index});
  }
  const Var b = table.var, c = index.var;
  if (reads_rows) return KEEP(b(c) * cos(a(ellipsis, newaxis)), joined(x.shape, {2}), x, table, index);
  if (reads_own && random_.chance(0.3)) return KEEP(b.at(c).set(cos(a(0))), x.shape, x, table, index);
  if (reads_own && random_.chance(0.3)) return KEEP(b.at(c).add(cos(a(0)) / 9), x.shape, x, table, index);
  return KEEP(b(c) * cos(a), x.shape, x, table, index);
}

Value Block::mix(const Value& x) {
  if (x.rank() == 0 || size_of(x.shape) == 0) return map(x);
  const Var a = x.var;
  const Shape& shape = x.shape;
  const std::int64_t n = shape[x.rank() - 1];
  switch (random_.between(0, 9)) {
    case 0: return KEEP(a - mean(a), shape, x);
    case 1: return KEEP(roll(a, 1, 0), shape, x);
    case 2: return KEEP(sin(cumsum(a, 0) / 4), shape, x);
    case 3: return KEEP(max(a, {0}), part_of(shape, 1, x.rank()), x);
    case 4: return KEEP(a.at(slice(1, none)).set(sin(a(slice(none, -1)))), shape, x);
    case 5: return KEEP(sx::concatenate({a(slice(1, none)), cos(a(slice(none, 1)))}), shape, x);
    case 6:
      return KEEP(a.T(), Longs(std::reverse_iterator(shape.end()), std::reverse_iterator(shape.begin())), x);
    case 7:
      if (n > 130) break;
      {
        const Value matrix = real_input({n, n});
        const Var b = matrix.var;
        return KEEP(sin(matmul(a, b) / 3), shape, x, matrix);
      }
    default: break;
  }
  const Value indices = input(random_indices(shape[0], shape[0], new_seed()));
  const Var b = indices.var;
  return random_.chance(0.5) ? KEEP(a(b), shape, x, indices) : KEEP(sin(a.at(b).add(a)), shape, x, indices);
}

void Block::add_arithmetic(int count) {
  for (; count > 0; --count) {
    const Value x = pick();
    const int richest = static_cast<int>(context_.kind);
    switch (static_cast<BodyKind>(random_.chance(0.35) ? richest : random_.between(0, richest))) {
      case BodyKind::elementwise: map(x); break;
      case BodyKind::small_arrays: use_last_axis(x); break;
      case BodyKind::tables: look_up(x); break;
      case BodyKind::mixing: mix(x); break;
    }
  }
}

void Block::grow() {
  add_arithmetic(random_.between(0, 2));
  double chance = 0.75;
  while (depth_ > 0 && copies_ > 1 && random_.chance(chance)) {
    add_control();
    chance /= 5;
  }
  add_arithmetic(random_.between(0, 2));
}

Values Block::results(const std::vector<Shape>& shapes) {
  std::vector<Values> parts(shapes.size());
  for (const Value& value : unused_) {
    std::size_t slot = random_.between(0, static_cast<int>(shapes.size()) - 1);
    for (std::size_t tries = 0; tries < shapes.size() && !shares_lanes(value.shape, shapes[slot]); ++tries)
      slot = (slot + 1) % shapes.size();
    parts[slot].push_back(value);
  }
  Values all;
  for (std::size_t slot = 0; slot < shapes.size(); ++slot) {
    const Shape& shape = shapes[slot];
    // Left alone, this is state that stays or swaps, an item, or a captured value.
    const bool from_part = !parts[slot].empty() && random_.chance(0.4);
    Value x = from_part ? adapted(parts[slot][0], shape) : partner(shape);
    for (const Value& part : std::span(parts[slot]).subspan(from_part ? 1 : 0)) {
      if (part.name == x.name) continue;
      const Value y = adapted(part, shape);
      const Var a = x.var, b = y.var;
      const Shape joint = *broadcast_shapes(x.shape, y.shape);
      x = random_.chance(0.5) ? KEEP(a + sin(b) / 4, joint, x, y) : KEEP(0.6 * a - 0.4 * b, joint, x, y);
    }
    all.push_back(x.shape == shape ? x : keep(broadcast_to(x.var, shape), shape, "a, broadcast", {x}));
  }
  text_ += "return " + names_of(all) + "\n";
  return all;
}

Values Block::grow_program(const Shape& lanes) {
  values_.push_back(real_input(lanes));
  add_arithmetic(random_.between(0, 1));
  for (int count = random_.one_of<int>({1, 1, 1, 2}); count > 0; --count) add_control();
  add_arithmetic(random_.between(0, 1));
  Values outputs{unused_.back()};
  for (std::size_t i = 0; i + 1 < unused_.size(); ++i) {
    if (random_.chance(0.7)) outputs.push_back(unused_[i]);
  }
  text_ += "return " + names_of(outputs) + "\n";
  return outputs;
}

Values Block::grow_ensemble(const Shape& shape) {
  values_.push_back(real_input(shape));
  add_vmap(static_cast<int>(shape[0]));
  text_ += "return " + names_of(unused_) + "\n";
  return unused_;
}

}  // namespace tests
