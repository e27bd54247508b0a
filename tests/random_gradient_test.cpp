// Seeded random smooth graphs, whose compiled derivatives must agree with the interpreter, with each other
// and with finite differences.
//
// SYMX_RANDOM_GRAPHS sets the number of graphs, and SYMX_RANDOM_SEED the first seed.
#include <cstdlib>

#include "support/backend.hpp"
#include "support/finite_differences.hpp"

namespace tests {
namespace {

using sx::slice;
using sx::Vars;

constexpr int kMaxRank = 4;
constexpr std::int64_t kMaxElements = 1500;

/// A step of a graph, and how it reads.
struct Step {
  Var var;
  std::string text;
};
#define STEP(expression) \
  Step { expression, #expression }

/// Grows a graph one step at a time. The interpreter tells it each step's shape and size.
class Generator {
 public:
  explicit Generator(std::uint64_t seed) : random_(seed) {
    Shape shape;
    for (int rank = random_.between(1, 3); rank > 0; --rank) shape.push_back(any_extent());
    keep({variable(shape), "an input"}, "");
    const std::size_t steps = random_.between(5, 9);
    while (terms_.size() <= steps) grow();
  }

  Bindings bindings;
  Vars variables;
  std::string recipe;

  Vars outputs() const { return {terms_.back().var, terms_[terms_.size() / 2].var}; }

 private:
  struct Term {
    Var var;
    Shape shape;
  };

  int any_extent() { return random_.chance(0.04) ? 0 : random_.one_of<int>({1, 1, 2, 3, 3, 4, 5, 7, 9, 17}); }

  Var input(const Array& argument) {
    return random_.chance(0.25) ? bindings.fixed_input(argument) : bindings.input(argument);
  }

  Var variable(const Shape& shape) {
    notes_ += " input " + to_string(shape);
    return variables.emplace_back(input(random_array(random_, DType::float64, shape)));
  }

  /// A value that broadcasts to the shape: an earlier one if any does, so that paths meet.
  Var operand(const Shape& shape) {
    for (std::size_t i = terms_.size(); i-- > 0;) {
      if (broadcast_shapes(terms_[i].shape, shape) != shape || random_.chance(0.5)) continue;
      notes_ += " operand v" + std::to_string(i);
      return terms_[i].var;
    }
    Shape smaller;
    for (std::size_t axis = random_.chance(0.7) ? 0 : 1; axis < shape.size(); ++axis)
      smaller.push_back(random_.chance(0.3) ? 1 : shape[axis]);
    return variable(smaller);
  }

  int number(int low, int high) {
    const int value = random_.between(low, high);
    notes_ += " " + std::to_string(value);
    return value;
  }

  /// They repeat, and may be negative.
  Var indices(std::int64_t extent, std::int64_t count) {
    Longs values(count);
    for (std::int64_t& value : values) value = number(-extent, extent - 1);
    return input(values);
  }

  Step map(const Term& x) {
    const Var a = x.var;
    switch (random_.between(0, 7)) {
      case 0: return STEP(sin(2 * a));
      case 1: return STEP(log(1 + exp(a)));
      case 2: return STEP(a * a - a);
      case 3: return STEP(a * operand(x.shape));
      case 4: return STEP(operand(x.shape) - tanh(a));
      case 5: return STEP(operand(x.shape) / (1 + a * a));
      case 6: return STEP(a * input(random_array(random_, DType::float64, x.shape)));
      default: {
        // The condition holds still while the variables move.
        const Var mask = input(small_integers(DType::boolean, x.shape, number(1, 99)));
        return STEP(where(mask, cos(a), operand(x.shape)));
      }
    }
  }

  Step reduce(const Term& x, int axis) {
    const Var a = x.var;
    const auto keep = static_cast<sx::Keep>(number(0, 1));
    switch (random_.between(0, x.shape[axis] == 0 ? 4 : 9)) {
      case 0: return STEP(sum(a, axis, keep));
      case 1: return STEP(a - sum(a, {}, keep));
      case 2: return STEP(prod(cos(a), axis, keep));
      case 3: return STEP(cumsum(a, axis));
      case 4: return STEP(cumprod(cos(a), axis));
      case 5: return STEP(a * mean(a, axis, sx::keepdims));
      case 6: return STEP(variance(a, axis, keep));
      case 7: return STEP(log(sum(exp(a), axis, keep)));
      case 8: return STEP(softmax(a, axis));
      default: return STEP(log_softmax(a, axis));
    }
  }

  Step multiply(const Term& x) {
    const Var a = x.var;
    const std::int64_t inner = x.shape[x.shape.size() - 1];
    switch (random_.between(0, 3)) {
      case 0: return STEP(matmul(a, variable({inner})));
      case 1: return STEP(matmul(a, variable({inner, any_extent()})));
      case 2: return STEP(matmul(variable({any_extent(), x.shape[std::max(a.rank() - 2, 0)]}), a));
      default: return a.rank() <= 2 ? STEP(matmul(a, a.T())) : STEP(matmul(a, variable({1, inner, 3})));
    }
  }

  Step view(const Term& x, int axis) {
    const Var a = x.var;
    switch (random_.between(0, 10)) {
      case 0: return STEP(a.T());
      case 1: return STEP(flatten(a));
      case 2: return STEP(expand_dims(a, axis) * expand_dims(a, axis + 1));
      case 3: return STEP(flip(a, axis));
      case 4: return STEP(roll(a, number(-4, 4), axis));
      case 5: return STEP(a(slice(number(0, 2), sx::none, 2)));
      case 6: return STEP(a(sx::ellipsis, slice(sx::none, number(0, 1), -1)));
      case 7: return STEP(pad(a, {{2, 1}}, static_cast<sx::Edge>(number(0, size_of(x.shape) == 0 ? 0 : 3))));
      case 8: return STEP(sx::concatenate({a, sin(a)}, axis));
      case 9: return STEP(sx::stack({a * a, a}, axis));
      default: return a.rank() >= 2 ? STEP(diagonal(a, number(-1, 1))) : STEP(diag(a));
    }
  }

  Step index(const Term& x, int axis) {
    const Var a = x.var;
    const std::int64_t count = any_extent();
    Shape selected = x.shape;
    selected[0] = count;
    const int choice = random_.between(0, 6);
    const Var i = indices(x.shape[choice == 0 ? axis : 0], count);
    switch (choice) {
      case 0: return STEP(take(a, i, axis));
      case 1: return STEP(a(number(-1, 0)));
      case 2: return a.rank() >= 2 ? STEP(a(i, indices(x.shape[1], count))) : STEP(a(i));
      case 3: return STEP(a.at(i).set(operand(selected)));
      case 4: return STEP(a.at(i).add(operand(selected)));
      case 5: return STEP(a.at(slice(1, sx::none)).set(sin(a(slice(sx::none, -1)))));
      default: return STEP(segment_sum(a, indices(3, x.shape[0]), 3));
    }
  }

  void grow() {
    const int last = static_cast<int>(terms_.size()) - 1;
    const int position = random_.chance(0.8) ? last : random_.between(0, last);
    const Term x = terms_[position];
    const int family = x.shape.empty() ? 0 : random_.between(0, size_of(x.shape) == 0 ? 6 : 8);
    const int axis = x.shape.empty() ? 0 : random_.between(0, x.var.rank() - 1);
    const std::string context = ", with a = v" + std::to_string(position) + ", axis " + std::to_string(axis);
    if (family <= 1) return keep(map(x), context);
    if (family <= 3) return keep(reduce(x, axis), context);
    if (family == 4) return keep(multiply(x), context);
    keep(family <= 6 ? view(x, axis) : index(x, axis), context);
  }

  /// Drops a step that is too large, and scales one whose values would grow too steep for differences.
  void keep(Step step, const std::string& context) {
    const std::string notes = std::exchange(notes_, "");
    const Array value = interpret(bindings.inputs, {step.var}).call(bindings.arguments);
    if (!terms_.empty() && (value.size() > kMaxElements || value.rank() > kMaxRank)) return;
    if (const double scale = scale_of(numbers_in(value)); scale > 3)
      step = {step.var / scale, step.text + " / " + std::to_string(scale)};
    recipe += "v" + std::to_string(terms_.size()) + " " + to_string(value.shape()) + " = " + step.text +
              context + ";" + notes + "\n";
    terms_.push_back({step.var, value.shape()});
  }

  Random random_;
  std::vector<Term> terms_;
  std::string notes_;  // the random choices of the step under way
};

void check_graph(const Generator& graph, std::uint64_t seed, const std::string& flags) {
  constexpr double kRounding = 1e-11, kDifferences = 1e-7;
  Random random(seed);
  Bindings all = graph.bindings;
  const Vars outputs = graph.outputs();
  const sx::Function values = interpret(all.inputs, outputs);
  const sx::Outputs at_point = values.call(all.arguments);

  Vars tangents, cotangents;
  std::vector<Numbers> directions(all.inputs.size()), moves, weights;
  for (std::size_t i = 0; i < directions.size(); ++i) {
    if (moves.size() == graph.variables.size() || !same(all.inputs[i], graph.variables[moves.size()]))
      continue;
    tangents.push_back(all.input(random_array(random, DType::float64, all.arguments[i].shape())));
    directions[i] = moves.emplace_back(numbers_in(all.arguments.back()));
  }
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    cotangents.push_back(all.input(random_array(random, DType::float64, at_point[k].shape())));
    weights.push_back(numbers_in(all.arguments.back()));
  }

  Vars derivatives = sx::jvp(outputs, graph.variables, tangents);
  for (const Var& gradient : sx::vjp(outputs, graph.variables, cotangents)) derivatives.push_back(gradient);
  const sx::Outputs got = sx::function(all.inputs, derivatives, {.flags = flags}).call(all.arguments);
  const sx::Outputs interpreted = interpret(all.inputs, derivatives).call(all.arguments);
  for (std::size_t k = 0; k < got.count(); ++k) {
    const Tolerance close{.absolute = kRounding * scale_of(numbers_in(interpreted[k]))};
    EXPECT_TRUE(matches(got[k], interpreted[k], close)) << "against the interpreter, for derivative " << k;
  }

  const std::vector<Numbers> slopes =
      finite_differences(values, graph.bindings.arguments, directions, kDoublePrecision.step);
  double forward = 0, reverse = 0, scale = 0;
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    EXPECT_EQ(got[k].shape(), at_point[k].shape());
    EXPECT_TRUE(holds(got[k], slopes[k], {.absolute = kDifferences * scale_of(slopes[k])}))
        << "against finite differences, for output " << k;
    forward += inner_product(weights[k], numbers_in(got[k]));
    scale += scale_of(slopes[k]) * (got[k].size() + 1);
  }
  for (std::size_t i = 0; i < moves.size(); ++i)
    reverse += inner_product(numbers_in(got[outputs.size() + i]), moves[i]);
  EXPECT_NEAR(forward, reverse, kRounding * scale) << "the modes are not each other's transpose";
}

std::uint64_t setting(const char* name, std::uint64_t fallback) {
  const char* text = std::getenv(name);
  return text == nullptr ? fallback : std::stoull(text);
}

SUITE_ON_COMPILED_BACKENDS(RandomGradients);

TEST_P(RandomGradients, AgreeWithTheInterpreterEachOtherAndFiniteDifferences) {
  const std::uint64_t first = setting("SYMX_RANDOM_SEED", 1), count = setting("SYMX_RANDOM_GRAPHS", 25);
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    const std::string flags = seed % 5 == 1 ? "math=strict" : seed % 5 == 3 ? "mode=fast_compile" : "";
    SCOPED_TRACE("SYMX_RANDOM_SEED=" + std::to_string(seed) + " SYMX_RANDOM_GRAPHS=1, with flags '" + flags +
                 "'");
    std::string recipe;
    try {
      const Generator graph(seed);
      recipe = graph.recipe;
      SCOPED_TRACE("\n" + recipe);
      check_graph(graph, seed, flags);
    } catch (const sx::Error& error) {
      ADD_FAILURE() << error.what() << "\n" << recipe;
    }
  }
}

}  // namespace
}  // namespace tests
