// The arithmetic of random graphs, and the ranges that make their results predictable.
#include "support/graph_families.hpp"

#include <algorithm>
#include <cmath>

#include "support/operations.hpp"

namespace tests {
namespace {

std::string over_axes(const std::string& name, const Reduced& over) {
  return name + " over " + to_string(over.axes);
}

class ExactGraphs : public GraphBuilder {
 public:
  using GraphBuilder::GraphBuilder;

 private:
  DType choose_dtype() override {
    return random().chance(0.4) ? random().one_of<DType>({DType::float32, DType::float64})
                                : kDTypes[random().between(0, 12)];
  }

  Number choose_value(DType dtype) override {
    if (dtype == DType::boolean) return random().between(0, 1);
    if (is_integer(dtype)) return random().between(is_signed(dtype) ? -4 : 0, 4);
    if (!is_complex(dtype)) return random().between(-8, 8) / 2.0L;
    return {random().between(-4, 4) / 2.0L, random().between(-4, 4) / 2.0L};
  }

  Range leaf_range(DType dtype) const override {
    return {.bound = dtype == DType::boolean ? 1.0 : 4.0, .fraction_bits = is_inexact(dtype) ? 1.0 : 0.0};
  }

  std::optional<Range> settle(DType dtype, Range range) const override {
    if (dtype == DType::boolean) return Range{};
    range.bound = std::max(std::ceil(range.bound), 1.0);
    // A negative result wraps to the top of an unsigned type.
    if (is_unsigned(dtype)) return Range{.bound = std::exp2(bits_of(dtype))};
    if (is_signed(dtype)) return Range{.bound = std::min(range.bound, std::exp2(bits_of(dtype) - 1))};
    if (range.bound * std::exp2(range.fraction_bits) * epsilon_of(dtype) > 1) return std::nullopt;
    return range;
  }

  void add_unary(const Term& x) override {
    std::vector<std::string> names{"square", "logical_not", "cast", "cast", "scale", "shift"};
    if (x.dtype() != DType::boolean) names.insert(names.end(), {"negative", "conj"});
    if (is_complex(x.dtype())) names.insert(names.end(), {"real", "imag"});
    if (is_integer(x.dtype())) names.insert(names.end(), {"invert", "abs", "sign"});
    if (is_inexact(x.dtype()) && !is_complex(x.dtype())) {
      names.insert(names.end(), {"abs", "sign", "relu", "floor", "ceil", "rint", "round"});
    }
    std::string name = random().one_of(names);
    Range range = x.range;
    if (name == "scale") {
      add("quarter", {x}, x.var / 4, x.shape, {range.bound, range.fraction_bits + 2});
    } else if (name == "shift") {
      add("3x + 1", {x}, 3 * x.var + 1, x.shape, {3 * range.bound + 1, range.fraction_bits});
    } else {
      if (name == "cast") name = to_string(choose_dtype());
      if (name == "square") range = product_range(range, range);
      if (name == "invert") ++range.bound;
      add(name, {x}, tests::build(name, {x.var}), x.shape, range);
    }
  }

  static Range product_range(const Range& a, const Range& b) {
    return {a.bound * b.bound, a.fraction_bits + b.fraction_bits};
  }

  void add_binary(const Term& a, const Term& b, const Shape& shape) override {
    const DType dtype = (a.var + b.var).dtype();
    std::vector<std::string> names{"add", "add", "multiply", "multiply", "where", "maximum", "minimum"};
    names.push_back(
        random().one_of<std::string>({"less", "greater_equal", "equal", "not_equal", "logical_and"}));
    if (dtype != DType::boolean) names.insert(names.end(), {"subtract", "subtract"});
    if (is_integer(dtype)) {
      names.insert(names.end(),
                   {"floor_divide", "remainder", "bitwise_xor", "bitwise_and", "left_shift", "right_shift"});
    }
    const std::string name = random().one_of(names);
    Range range{a.range.bound + b.range.bound, std::max(a.range.fraction_bits, b.range.fraction_bits)};
    if (name == "where") {
      const Term condition = partner_for(shape);
      const Shape joint = broadcast_shapes(shape, condition.shape).value_or(shape);
      add("where positive", {condition, a, b}, where(condition.var > 0, a.var, b.var), joint, range);
      return;
    }
    if (name == "multiply") range = product_range(a.range, b.range);
    if (name.starts_with("bitwise")) range.bound *= 2;
    if (name == "left_shift") range.bound = kInf;
    add(name, {a, b}, tests::build(name, {a.var, b.var}), shape, range);
  }

  std::optional<Term> add_reduction(const Term& x, const Reduced& over) override {
    const auto reduce_by = [&](const std::string& name, Var (*function)(sx::In, const sx::Axes&, sx::Keep),
                               Range range) {
      return add(over_axes(name, over), {x}, function(x.var, over.axes, over.keep), over.shape, range);
    };
    const double bound = x.range.bound, bits = x.range.fraction_bits, count = over.count;
    switch (random().between(0, count > 0 ? 11 : 6)) {
      case 0: return reduce_by("prod", sx::prod, {std::pow(bound, count), bits * count});
      case 1: return reduce_by("any_of", sx::any_of, {});
      case 2: return reduce_by("all_of", sx::all_of, {});
      case 7:
      case 8: return reduce_by("max", sx::max, x.range);
      case 9: return reduce_by("min", sx::min, x.range);
      case 10: return reduce_by("argmax", sx::argmax, {count});
      case 11: return reduce_by("argmin", sx::argmin, {count});
      default: return reduce_by("sum", sx::sum, {bound * count, bits});
    }
  }

  Range matmul_range(const Range& a, const Range& b, double inner, DType /*dtype*/) const override {
    return {a.bound * b.bound * inner, a.fraction_bits + b.fraction_bits};
  }
};

class SmoothGraphs : public GraphBuilder {
 public:
  using GraphBuilder::GraphBuilder;

 private:
  DType choose_dtype() override {
    if (random().chance(0.12)) return random().one_of<DType>({DType::complex64, DType::complex128});
    return random().one_of<DType>({DType::float32, DType::float64});
  }

  Number choose_value(DType dtype) override {
    if (!is_complex(dtype)) return random().uniform(-2, 2);
    return {random().uniform(-1, 1), random().uniform(-1, 1)};
  }

  Range leaf_range(DType /*dtype*/) const override { return {.bound = 2}; }

  std::optional<Range> settle(DType dtype, Range range) const override {
    range.bound = std::max(range.bound, 1.0);
    range.error += (is_complex(dtype) ? 16 : 4) * epsilon_of(dtype) * range.bound;
    // Beyond these the tolerance would hide a wrong result.
    if (range.bound > 1e6 || range.error > 1e-3 * std::sqrt(range.bound)) return std::nullopt;
    return range;
  }

  /// The error that summing `count` terms adds for each unit of their total size. Blocks are combined
  /// pairwise and their errors have random signs, so it stops growing.
  static double summing_error(double count, DType dtype) { return std::min(count, 16.0) * epsilon_of(dtype); }

  void add_unary(const Term& x) override {
    struct Choice {
      std::string name;
      double bound;
      double slope;
    };
    const double bound = x.range.bound;
    // The slopes hold for moduli; factors of 2 cover |re| + |im|.
    const double growth = 2 * std::exp(std::min(bound + x.range.error, 50.0));
    std::vector<Choice> choices{{"negative", bound, 1},
                                {"abs", bound, 1},
                                {"square", bound * bound, 2 * bound},
                                {"exp", growth, growth},
                                {"affine", 0.7 * bound + 0.3, 0.7},
                                {"cast", bound, 1}};
    if (is_complex(x.dtype())) {
      choices.insert(choices.end(),
                     {{"real", bound, 1}, {"imag", bound, 1}, {"conj", bound, 1}, {"sin", growth, growth}});
    } else {
      choices.insert(choices.end(), {{"sin", 1, 1},
                                     {"cos", 1, 1},
                                     {"tanh", 1, 1},
                                     {"atan", 2, 1},
                                     {"erf", 1, 1.2},
                                     {"sigmoid", 1, 0.25},
                                     {"softplus", bound + 1, 1},
                                     {"asinh", std::asinh(bound), 1},
                                     {"relu", bound, 1},
                                     {"lorentzian", 1, 1},
                                     {"log_of_hypot", std::log1p(bound), 1}});
    }
    const Choice choice = random().one_of(choices);
    const Var result = apply_unary(choice.name, x.var);
    // The two composite functions round more than once.
    const double error = choice.slope * x.range.error + 4 * epsilon_of(result.dtype()) * choice.bound;
    add(choice.name, {x}, result, x.shape, {.bound = choice.bound, .error = error});
  }

  Var apply_unary(const std::string& name, const Var& x) {
    if (name == "affine") return 0.7 * x - 0.3;
    if (name == "lorentzian") return 1 / (1 + x * x);
    if (name == "log_of_hypot") return log(sqrt(1 + x * x));
    return name == "cast" ? cast(x, choose_dtype()) : tests::build(name, {x});
  }

  static Range product_range(const Range& a, const Range& b) {
    return {.bound = a.bound * b.bound, .error = a.bound * b.error + b.bound * a.error + a.error * b.error};
  }

  void add_binary(const Term& a, const Term& b, const Shape& shape) override {
    std::vector<std::string> names{"add", "add", "subtract", "subtract", "multiply", "multiply", "multiply"};
    if (!is_complex(a.dtype()) && !is_complex(b.dtype())) {
      names.insert(names.end(), {"maximum", "minimum", "hypot", "logaddexp", "complex", "divide"});
    }
    const std::string name = random().one_of(names);
    if (name == "divide") {
      const double divisor_error = b.range.error + 4 * epsilon_of(b.dtype());
      add("a / (2 + sin b)", {a, b}, a.var / (2 + sin(b.var)), shape,
          product_range(a.range, {.error = divisor_error}));
      return;
    }
    const Range sum_range{.bound = a.range.bound + b.range.bound, .error = a.range.error + b.range.error};
    add(name, {a, b}, tests::build(name, {a.var, b.var}), shape,
        name == "multiply" ? product_range(a.range, b.range) : sum_range);
  }

  std::optional<Term> add_reduction(const Term& x, const Reduced& over) override {
    const auto reduced = [&](const std::string& name, const Var& result, double bound, double error) {
      return add(over_axes(name, over), {x}, result, over.shape, {.bound = bound, .error = error});
    };
    const Var& v = x.var;
    const sx::Axes axes = over.axes;
    const double bound = x.range.bound, count = over.count, root = std::sqrt(count);
    const double error = x.range.error + summing_error(count, x.dtype()) * bound;
    const int axis = static_cast<int>(over.axes[0]);
    const double log_size = std::log(static_cast<double>(size_of(x.shape)) + 1);
    switch (random().between(0, count == 0 ? 1 : is_complex(x.dtype()) ? 5 : 10)) {
      case 0: return reduced("sum", sum(v, axes, over.keep), count * bound, count * error);
      case 1: return reduced("vector_norm", vector_norm(v, axes, over.keep), root * bound, root * error);
      case 2:
      case 3: return reduced("mean", mean(v, axes, over.keep), bound, error);
      case 4: return reduced("variance", variance(v, axes, over.keep), bound * bound, 4 * bound * error);
      case 5: return reduced("stddev", stddev(v, axes, over.keep), bound, 2 * error);
      case 6: return reduced("max", max(v, axes, over.keep), bound, x.range.error);
      case 7: return reduced("min", min(v, axes, over.keep), bound, x.range.error);
      case 8: return reduced("logsumexp", logsumexp(v, axes, over.keep), bound + std::log(count), error);
      case 9:
        return add("softmax along " + std::to_string(axis), {x}, softmax(v, axis), x.shape,
                   {.error = 2 * error});
      default:
        return add("log_softmax along " + std::to_string(axis), {x}, log_softmax(v, axis), x.shape,
                   {.bound = 2 * bound + log_size, .error = 2 * error});
    }
  }

  Range matmul_range(const Range& a, const Range& b, double inner, DType dtype) const override {
    const Range term = product_range(a, b);
    return {.bound = inner * term.bound,
            .error = inner * (term.error + summing_error(inner, dtype) * term.bound)};
  }

  Range running_sum_range(const Range& term, double count, DType dtype) const override {
    // Each addition rounds a partial sum, which on average is half the total, by half an epsilon.
    const double total = count * term.bound;
    return {.bound = total, .error = count * (term.error + epsilon_of(dtype) * total / 4)};
  }
};

}  // namespace

RandomGraph exact_graph(std::uint64_t seed) { return ExactGraphs(seed).build(); }
RandomGraph smooth_graph(std::uint64_t seed) { return SmoothGraphs(seed).build(); }

}  // namespace tests
