// The loops, branches, batches and inner derivatives of random programs.
#include <algorithm>

#include "support/control_block.hpp"

namespace tests {
namespace {

using sx::Vars;

constexpr std::int64_t kMaxStackedElements = 20'000;

template <class T>
std::vector<T> operator+(std::vector<T> front, const std::vector<T>& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

std::string indented(const std::string& text) {
  std::string result;
  for (const char letter : text) {
    if (result.empty() || result.back() == '\n') result += "    ";
    result += letter;
  }
  return result;
}

/// Names each core extent after its value.
std::string signature_of(const std::vector<Shape>& cores) {
  std::string text;
  for (const Shape& core : cores) {
    text += text.empty() ? "(" : ",(";
    for (std::size_t axis = 0; axis < core.size(); ++axis)
      text += (axis == 0 ? "n" : ",n") + std::to_string(core[axis]);
    text += ")";
  }
  return text;
}

}  // namespace

Vars vars_of(const Values& values) {
  Vars vars;
  for (const Value& value : values) vars.push_back(value.var);
  return vars;
}

std::vector<Shape> shapes_of(const Values& values, int first_axis) {
  std::vector<Shape> shapes;
  for (const Value& value : values) shapes.push_back(part_of(value.shape, first_axis, value.rank()));
  return shapes;
}

struct Block::Nested {
  Nested(Block& enclosing, std::int64_t repeats)
      : outer(enclosing), seed(enclosing.new_seed()), copies(repeats) {}

  struct Parameters {
    Vars values{};
    std::vector<Shape> shapes{};
    std::optional<Var> step{};
    std::optional<Var> runs{};
  };

  Vars run(const Parameters& parameters, const std::vector<Shape>& result_shapes) {
    Block block(outer.context_, seed, outer.copies_ / std::max<int>(copies, 1), outer.depth_ - 1);
    for (const Value& value : outer.values_) {
      if (size_of(value.shape) <= largest_capture) block.values_.push_back(value);
    }
    block.first_own_ = block.values_.size();
    block.integers_ = outer.integers_;
    block.names_ = outer.names_;
    block.runs_ = outer.runs_;
    if (parameters.runs) block.runs_ = outer.runs_ ? *outer.runs_ && *parameters.runs : *parameters.runs;
    if (parameters.step) block.integers_.push_back(block.keep(*parameters.step, {}, "the step"));
    for (std::size_t k = 0; k < parameters.values.size(); ++k)
      block.keep(parameters.values[k], parameters.shapes[k], "parameter " + std::to_string(k));
    std::erase_if(block.unused_, [&](const Value&) { return block.random_.chance(0.3); });
    block.grow();
    const Values results = block.results(result_shapes);
    text = indented(block.text_);
    return vars_of(results);
  }

  /// Keeps the elements of a batch small, unless the program mixes elements anyway.
  void capture_little() {
    if (outer.context_.kind != BodyKind::mixing) largest_capture = 16;
    largest_capture = std::min(largest_capture, kMaxStackedElements / std::max<std::int64_t>(copies, 1));
  }

  Block& outer;
  int seed;
  std::int64_t copies;
  std::int64_t largest_capture = std::numeric_limits<std::int64_t>::max();
  std::string text;
};

int Block::choose_count() {
  if (random_.chance(0.07)) return 0;
  const int count = random_.one_of<int>({1, 2, 3, 3, 4, 5, 5, 7, 9, 18, 37});
  return std::min(count, depth_ > 1 ? std::max(copies_ / 4, 2) : copies_);
}

Values Block::choose_state() {
  Values state{pick()};
  for (int more = random_.one_of<int>({0, 0, 1, 1, 2}); more > 0; --more) {
    const int choice = random_.between(0, 5);
    // In float32 a number's dtype would hang on whether the body changes it.
    if (choice == 0 && context_.program.dtype == DType::float64) {
      state.push_back({0.25, {}, "0.25"});
    } else {
      state.push_back(choice <= 2 ? pick() : choice == 3 ? state[0] : real_input(state[0].shape));
    }
  }
  return state;
}

std::vector<Shape> Block::choose_rows(const Values& models, std::int64_t count) {
  std::vector<Shape> rows;
  for (int more = random_.one_of<int>({1, 1, 2}); more > 0; --more) {
    const Shape shape = random_.one_of(models).shape;
    rows.push_back(shape.size() < 3 && size_of(shape) * count <= kMaxStackedElements ? shape : Shape{});
  }
  return rows;
}

Value Block::mapped_argument(const Shape& leading, const Shape& core) {
  const int rank = static_cast<int>(leading.size());
  for (std::size_t i = values_.size(); i-- > 0;) {
    const Value& old = values_[i];
    if (old.rank() >= rank && part_of(old.shape, 0, rank) == leading && random_.chance(0.4)) return old;
  }
  const Shape shape = joined(leading, core);
  return real_input(shape.size() <= 4 && size_of(shape) <= kMaxStackedElements ? shape : leading);
}

void Block::keep_results(const std::string& head, const std::string& body, const Vars& vars,
                         const std::vector<Shape>& shapes) {
  text_ += head + "\n" + body;
  for (std::size_t k = 0; k < shapes.size(); ++k) keep(vars[k], shapes[k], "result " + std::to_string(k));
  // Some results are dead.
  if (shapes.size() > 1 && random_.chance(0.3))
    unused_.erase(unused_.end() - random_.between(1, static_cast<int>(shapes.size())));
}

void Block::add_repeat() {
  const int most = choose_count(), source = random_.between(0, 3);
  const Values state = choose_state();
  const Value steps = source == 0   ? Value{most, {}, std::to_string(most)}
                      : source == 1 ? integer_input(most)
                                    : scalar_integer(most);
  const std::vector<Shape> shapes = shapes_of(state);
  Nested body(*this, most);
  const Vars last =
      context_.form->repeat(most, steps.var, vars_of(state), [&](const Vars& now, const Var& step) {
        return body.run({now, shapes, step, step < steps.var}, shapes);
      });
  keep_results("repeat " + steps.name + " times from " + names_of(state), body.text, last, shapes);
}

void Block::add_while() {
  const int most = choose_count();
  const Values state = choose_state();
  const Value limit = random_.chance(0.5) ? integer_input(most) : scalar_integer(most);
  const bool reads_state =
      (size_of(state[0].shape) <= 16 || context_.kind == BodyKind::mixing) && random_.chance(0.7);
  const auto condition = [&](const Vars& now) {
    const Var within = now.back() < limit.var;
    return reads_state ? within && sin(5 * sum(now[0]) + 1) > -0.83 : within;
  };
  const std::vector<Shape> shapes = shapes_of(state);
  Nested body(*this, most);
  // Counters of several widths share the vectors of a lane loop with the rest of its state.
  const DType dtype = std::array{DType::int64, DType::int32, DType::uint8}[body.seed % 3];
  const Var zero = dtype == DType::int64 ? Var(0) : sx::cast(0, dtype);
  const Vars last =
      context_.form->while_loop(most, vars_of(state) + Vars{zero}, condition, [&](const Vars& now) {
        const Vars floating(now.begin(), now.end() - 1);
        return body.run({floating, shapes, now.back(), condition(now)}, shapes) + Vars{now.back() + 1};
      });
  keep_results("while the " + to_string(dtype) + " step < " + limit.name +
                   (reads_state ? " && sin(5 * sum(parameter 0) + 1) > -0.83" : "") + " from " +
                   names_of(state),
               body.text, last, shapes);
  integers_.push_back(keep(last.back(), {}, "the steps taken"));
}

void Block::add_scan() {
  const Value x = pick();
  const bool by_count = random_.chance(0.4);
  const bool scans_x = !by_count && x.rank() > 0 && x.shape[0] <= copies_ && random_.chance(0.4);
  const int count = scans_x ? static_cast<int>(x.shape[0]) : choose_count();
  const auto direction = static_cast<sx::Direction>(random_.between(0, 1));
  const Values state = random_.chance(0.1) ? Values{} : choose_state();
  Values sequences;
  if (!by_count) sequences.push_back(scans_x ? x : mapped_argument({count}, x.shape));
  if (!by_count && random_.chance(0.4)) sequences.push_back(mapped_argument({count}, {}));

  const bool stacks_nothing = !state.empty() && random_.chance(0.15);
  const ControlForm::Stacks stacks{
      {count}, stacks_nothing ? std::vector<Shape>{} : choose_rows(state + Values{x}, count), x.var.dtype()};
  const std::vector<Shape> shapes = shapes_of(state);
  Nested body(*this, count);
  const auto step_with = [&](const Nested::Parameters& parameters) {
    const Vars all = body.run(parameters, shapes + stacks.rows);
    return sx::Step{{all.begin(), all.begin() + state.size()}, {all.begin() + state.size(), all.end()}};
  };
  std::string head = direction == sx::Direction::forward ? "forward" : "reverse";
  sx::Step result;
  if (by_count) {
    const Value steps = random_.chance(0.3) ? Value{count, {}, std::to_string(count)} : integer_input(count);
    head += " scan_n of " + steps.name + " steps";
    const auto step = [&](const Vars& now, const Var& i) {
      return step_with({now, shapes, i, i < steps.var});
    };
    result = context_.form->scan_n(stacks, steps.var, vars_of(state), step, direction);
  } else {
    head += " scan over " + names_of(sequences);
    const auto step = [&](const Vars& now, const Vars& items) {
      return step_with({now + items, shapes + shapes_of(sequences, 1)});
    };
    result = context_.form->scan(stacks, vars_of(state), vars_of(sequences), step, direction);
  }
  keep_results(head + " from " + names_of(state), body.text, result.state + result.outputs,
               shapes + stacks.shapes());
  if (stacks_nothing || count == 0 || random_.chance(0.4)) return;
  const Value stacked = values_.back();
  const int row = random_.one_of<int>({-1, -1, 0, count / 2});
  keep(stacked.var(row), stacks.rows.back(), "a(" + std::to_string(row) + ")", {stacked});
}

void Block::add_ifelse() {
  const Value condition = scalar_condition();
  const std::vector<Shape> shapes = shapes_of(choose_state());
  Nested if_true(*this, 2), if_false(*this, 2);
  const Vars first = if_true.run({.runs = condition.var}, shapes);
  const Vars second = if_false.run({.runs = !condition.var},
                                   random_.chance(0.15) ? std::vector<Shape>(shapes.size()) : shapes);
  keep_results("if " + condition.name, if_true.text + "else\n" + if_false.text,
               context_.form->ifelse(condition.var, first, second), shapes);
}

void Block::add_vmap(int most_rows) {
  const Value x = pick();
  const bool maps_x = x.rank() > 0 && x.shape[0] <= most_rows;
  const int count = maps_x ? static_cast<int>(x.shape[0]) : choose_count();
  const auto small_core = [&] {
    return context_.kind == BodyKind::elementwise ? Shape{} : random_.one_of<Shape>({{}, {}, {3}, {2, 2}});
  };
  Values arguments{maps_x ? x : mapped_argument({count}, small_core())};
  if (random_.chance(0.5)) arguments.push_back(mapped_argument({count}, small_core()));
  const std::vector<Shape> cores = shapes_of(arguments, 1);
  const Values models{{.shape = cores.front()}, {.shape = cores.back()}, {.shape = small_core()}};
  const ControlForm::Stacks stacks{{count}, choose_rows(models, count), x.var.dtype()};
  Nested body(*this, count);
  body.capture_little();
  const auto on_rows = [&](const Vars& rows) { return body.run({rows, cores}, stacks.rows); };
  const Vars results = context_.form->vmap(stacks, on_rows, vars_of(arguments));
  keep_results("vmap over " + names_of(arguments), body.text, results, stacks.shapes());
}

void Block::add_vectorize() {
  const Value x = pick();
  int rank = x.rank() > 0 && random_.chance(0.4) ? x.rank() - 1 : x.rank();
  while (size_of(part_of(x.shape, 0, rank)) > std::min(copies_, 60)) --rank;
  Shape leading = part_of(x.shape, 0, rank), other = leading;
  if (rank < 2 && 3 * size_of(leading) <= copies_ && size_of(x.shape) < 1000 && random_.chance(0.5)) {
    other = leading = joined({3}, leading);
  }
  if (!other.empty() && rank > 0 && random_.chance(0.4)) other[other.size() - 1] = 1;

  Values arguments{x};
  std::vector<Shape> cores{part_of(x.shape, rank, x.rank())};
  if (std::ssize(leading) > rank || random_.chance(0.5)) {
    cores.push_back(random_.chance(0.3) ? cores[0] : Shape{});
    arguments.push_back(real_input(joined(other, cores[1])));
  }
  const ControlForm::Stacks stacks{leading, choose_rows({{.shape = cores[0]}, {}}, size_of(leading)),
                                   x.var.dtype()};
  const std::string signature =
      cores[0].empty() ? "" : signature_of(cores) + "->" + signature_of(stacks.rows);
  Nested body(*this, size_of(leading));
  body.capture_little();
  const auto on_cores = [&](const Vars& elements) { return body.run({elements, cores}, stacks.rows); };
  const Vars results = context_.form->vectorize(stacks, on_cores, vars_of(arguments), cores, signature);
  keep_results("vectorize '" + signature + "' over " + names_of(arguments), body.text, results,
               stacks.shapes());
}

void Block::add_derivative() {
  const Value x = pick();
  const bool is_forward = random_.chance(0.3);
  // Functions of a plain number are numbers, and have no derivative with respect to it.
  const Var point = sin(cast(x.var, x.var.dtype())), weight = cos(x.var);
  Nested body(*this, 4);
  const Vars y = body.run({{point}, {x.shape}}, {x.shape});
  const Var slope = (is_forward ? jvp(y, {point}, {weight}) : vjp(y, {point}, {weight}))[0];
  keep_results(std::string(is_forward ? "sin of the jvp" : "sin of the vjp") + " at sin(" + x.name +
                   ") along cos(" + x.name + ") of",
               body.text, {sin(slope)}, {x.shape});
}

void Block::add_control() {
  // Inside a batch, counts and conditions differ from one element to the next.
  const int choice = random_.between(0, depth_ > 1 ? 16 : 11);
  if (choice <= 1) return add_repeat();
  if (choice <= 3) return add_while();
  if (choice <= 7) return add_scan();
  if (choice <= 9) return add_ifelse();
  if (choice == 12) return add_derivative();
  return choice % 2 == 0 ? add_vmap(std::min(copies_, 40)) : add_vectorize();
}

}  // namespace tests
