// For each rewrite, a formula on which it fires.
#include "support/rewrite_examples.hpp"

namespace tests {

using sx::all, sx::keepdims, sx::none, sx::slice;

RewriteExamples::RewriteExamples(DType dtype) : x(sx::tensor(dtype, 2, "x")), y(sx::tensor(dtype, 1, "y")) {
  const Var n = y.shape(0);
  const Var real = cast(y, DType::float64);
  const Var square = real(all, sx::newaxis) + real;
  const Var rows = grad(sum(3 * real(n - 1 - arange(n))), real);
  const Var some = grad(sum(3 * real(slice(1, none))), real);
  strict = {
      {"fold_constants", y * exp2(sx::constant(2.0))},
      {"fixed_extent", sx::constant(Doubles{1, 2}).shape(0)},
      {"earlier_extent", sum(exp(x.T()), 0).shape(0)},
      {"broadcast_to_own_shape", broadcast_to(y, {n})},
      {"reshape_to_own_shape", reshape(y, {n})},
      {"sum_to_own_shape", grad(sum(real * real.T()), real)},
      {"map_of_broadcast", y + ones_like(y)},
      {"broadcast_twice", broadcast_to(broadcast_to(y, {2, n}), {3, 2, n})},
      {"reshape_twice", reshape(flatten(x), {1, 1, -1})},
      {"reshape_adds_unit_axes", reshape(y, {-1, 1})},
      {"permute_in_order", transpose(x, {0, 1})},
      {"permute_twice", squeeze(expand_dims(x.T(), 0), 0)},
      {"slice_twice", y(slice(1, none))(slice(none, -1))},
      {"slice_off_padding", pad(y, 2)(slice(3, -2))},
      {"flip_twice", flip(flip(y, 0), 0)},
      {"pick_from_stack", sx::stack({y, -y})(1)},
      {"widen_and_back", cast(cast(i, DType::float64), DType::int32)},
      {"constant_condition", where(true, y, 2)},
      {"scale_by_number", sx::jvp({real * 3}, {real}, {real})[0]},
      {"times_one", 1 * y},
      {"over_one", y / 1},
      {"plus_zero", y + -0.0},
      {"minus_zero", y - 0},
      {"times_minus_one", y * -1},
      {"negate_twice", -(-y)},
      {"plus_negated", -y + x},
      {"minus_negated", x - -y},
      {"times_both_negated", -x * -y},
      {"abs_twice", abs(abs(y))},
      {"abs_of_negated", abs(-y)},
      {"not_twice", !!(y > 0)},
      {"where_not", where(!(y > 0), x, y)},
      {"minimum_with_itself", minimum(y, y)},
      {"maximum_with_itself", maximum(y, y)},
      {"divide_by_power_of_two", y / -8},
      {"power_zero", pow(y, 0)},
      {"power_one", pow(y, 1)},
      {"power_two", pow(y, 2)},
      {"power_minus_one", pow(y, -1.0)},
      {"integer_power", pow(i, 7)},
      {"integer_times_zero", 0 * i},
      {"integer_minus_itself", i - i},  // NOLINT(misc-redundant-expression)
      {"collect_terms", 3 * i + 5 - (i - cast(x, DType::int32)) - 2 * i + 1},
      {"collect_factors", (3 * i) * (cast(x, DType::int32) * 5) * (i * i)},
  };
  stable = {
      {"fma", real * x + 1},
      {"scale_into_product", 3 * matmul(square, square)},
      {"sum_into_product", matmul(square, square) - square},
      {"log_of_one_plus", log(1.0 + y)},
      {"log_of_one_minus", log(1.0 - y)},
      {"exp_minus_one", exp(y) - 1},
      {"exp_plus_minus_one", -1 + exp(y)},
      {"one_minus_exp", 1 - exp(y)},
      {"log_of_one_minus_exp", log(1 - exp(y))},
      {"log_of_exp", log(exp(y))},
      {"softplus", log(flip(1 + exp(y), 0))},
      {"logaddexp", log(exp(x) + exp(y) + 2)},
      {"softplus_of_several", log(1 + (exp(x) + exp(y)))},
      {"exp_over_one_plus_exp", flip(exp(y), 0) / (flip(exp(y), 0) + 1)},
      {"over_one_plus_exp", x / (1 + exp(y))},
      {"one_minus_sigmoid", 1 - sigmoid(y)},
      {"log_of_sigmoid", log(sigmoid(x).T())},
      {"log1p_of_minus_sigmoid", log1p(-sigmoid(y))},
      {"one_minus_erf", 1 - erf(y)},
      {"log_of_erfc", log(erfc(y))},
      {"log1p_of_erf", log(1 + erf(y))},
      {"log_of_half_erfc", log(erfc(y) / 2)},
      {"log_of_normal_cdf", log(0.5 * (1 + erf(y)))},
      {"log_of_expanded_normal_cdf", log(0.5 + 0.5 * erf(y))},
      {"logsumexp", log(sum(exp(square), 1, keepdims))},
      {"log_of_mean_of_exp", log(mean(exp(y)))},
      {"softmax", exp(square) / sum(exp(square), 0)},
      {"log_of_softmax", log(softmax(y)(slice(none, none, 2)))},
      {"minus_its_logsumexp", square - logsumexp(square, 1, keepdims)},
      {"log_of_exp_over", log(exp(y)(slice(1, none)) / sum(exp(y)))},
      {"product_with_inverse", matmul(inv(2 * sx::eye(n, y.dtype())), where(isfinite(y), y, 0))},
      {"whole_power", sx::stack({pow(real, 3), pow(real, -2), pow(real, 7), pow(real, -13)})},
      {"half_power", sx::stack({pow(y, 0.5), pow(y, -0.5), pow(y, 1.5)})},
      {"sparse_addition", real + some},
      {"sparse_subtraction", real - 0.25 * some},
  };
  fast = {
      {"exp_of_log", exp(log(y))},
      {"root_squared", sqrt(y) * sqrt(y)},
      {"root_of_square", sqrt(real * real)},
      {"over_root", x / sqrt(y)},
      {"indexed_addition", real + rows},
      {"indexed_subtraction", real - rows},
      {"power_by_products", pow(y, -2.5)},
      {"collect_terms", (real + x) + 2 - real + 3 * x},
      {"collect_factors", real * x / real / 3},
  };
}

std::vector<Array> RewriteExamples::arguments_for(const Doubles& values) const {
  const auto as = [&](DType dtype, const Shape& shape) {
    return sx::function({}, cast(sx::constant(Array(values, shape)), dtype),
                        {.flags = "mode=reference,device=cpu"})()
        .only();
  };
  return {as(x.dtype(), {values.size(), 1}), as(y.dtype(), {values.size()}),
          as(DType::int32, {values.size()})};
}

sx::Function RewriteExamples::compile(const std::vector<Example>& examples, const std::string& flags) const {
  sx::Vars formulas;
  for (const Example& example : examples) formulas.push_back(example.formula);
  return sx::function({x, y, i}, formulas, {.flags = flags});
}

}  // namespace tests
