// Tables of the elementwise operations.
#include "support/operations.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace tests {
namespace {

using sx::In;

const std::map<std::string, Var (*)(In)> kUnaryFunctions{
    {"abs", sx::abs},         {"fabs", sx::fabs},         {"sign", sx::sign},     {"square", sx::square},
    {"sqrt", sx::sqrt},       {"rsqrt", sx::rsqrt},       {"cbrt", sx::cbrt},     {"exp", sx::exp},
    {"exp2", sx::exp2},       {"expm1", sx::expm1},       {"log", sx::log},       {"log2", sx::log2},
    {"log10", sx::log10},     {"log1p", sx::log1p},       {"sin", sx::sin},       {"cos", sx::cos},
    {"tan", sx::tan},         {"asin", sx::asin},         {"acos", sx::acos},     {"atan", sx::atan},
    {"sinh", sx::sinh},       {"cosh", sx::cosh},         {"tanh", sx::tanh},     {"asinh", sx::asinh},
    {"acosh", sx::acosh},     {"atanh", sx::atanh},       {"erf", sx::erf},       {"erfc", sx::erfc},
    {"erfinv", sx::erfinv},   {"lgamma", sx::lgamma},     {"tgamma", sx::tgamma}, {"digamma", sx::digamma},
    {"floor", sx::floor},     {"ceil", sx::ceil},         {"trunc", sx::trunc},   {"rint", sx::rint},
    {"round", sx::round},     {"isnan", sx::isnan},       {"isinf", sx::isinf},   {"isfinite", sx::isfinite},
    {"real", sx::real},       {"imag", sx::imag},         {"conj", sx::conj},     {"arg", sx::arg},
    {"sigmoid", sx::sigmoid}, {"softplus", sx::softplus}, {"relu", sx::relu}};

const std::map<std::string, Var (*)(In, In)> kBinaryFunctions{{"complex", sx::complex},
                                                              {"pow", sx::pow},
                                                              {"atan2", sx::atan2},
                                                              {"hypot", sx::hypot},
                                                              {"fmod", sx::fmod},
                                                              {"copysign", sx::copysign},
                                                              {"floor_divide", sx::floor_divide},
                                                              {"logaddexp", sx::logaddexp},
                                                              {"minimum", sx::minimum},
                                                              {"maximum", sx::maximum},
                                                              {"fmin", sx::fmin},
                                                              {"fmax", sx::fmax}};

const std::map<std::string, Var (*)(const Var&)> kUnaryOperators{
    {"negative", [](const Var& x) { return -x; }},
    {"logical_not", [](const Var& x) { return !x; }},
    {"invert", [](const Var& x) { return ~x; }},
};

const std::map<std::string, Var (*)(const Var&, const Var&)> kBinaryOperators{
    {"add", [](const Var& a, const Var& b) { return a + b; }},
    {"subtract", [](const Var& a, const Var& b) { return a - b; }},
    {"multiply", [](const Var& a, const Var& b) { return a * b; }},
    {"divide", [](const Var& a, const Var& b) { return a / b; }},
    {"remainder", [](const Var& a, const Var& b) { return a % b; }},
    {"bitwise_and", [](const Var& a, const Var& b) { return a & b; }},
    {"bitwise_or", [](const Var& a, const Var& b) { return a | b; }},
    {"bitwise_xor", [](const Var& a, const Var& b) { return a ^ b; }},
    {"logical_and", [](const Var& a, const Var& b) { return a && b; }},
    {"logical_or", [](const Var& a, const Var& b) { return a || b; }},
    {"left_shift", [](const Var& a, const Var& b) { return a << b; }},
    {"right_shift", [](const Var& a, const Var& b) { return a >> b; }},
    {"equal", [](const Var& a, const Var& b) { return a == b; }},
    {"not_equal", [](const Var& a, const Var& b) { return a != b; }},
    {"less", [](const Var& a, const Var& b) { return a < b; }},
    {"less_equal", [](const Var& a, const Var& b) { return a <= b; }},
    {"greater", [](const Var& a, const Var& b) { return a > b; }},
    {"greater_equal", [](const Var& a, const Var& b) { return a >= b; }},
};

const std::set<std::string> kElementary{
    "rsqrt", "cbrt", "exp",    "exp2", "expm1",   "log",      "log2", "log10", "log1p", "sin",
    "cos",   "tan",  "asin",   "acos", "atan",    "sinh",     "cosh", "tanh",  "asinh", "acosh",
    "atanh", "erf",  "erfinv", "arg",  "sigmoid", "softplus", "pow",  "atan2", "hypot"};

const std::set<std::string> kSelections{"minimum", "maximum", "fmin", "fmax", "relu", "clip"};

}  // namespace

Var build(const std::string& name, const sx::Vars& operands) {
  const Var& first = operands.front();
  if (kUnaryFunctions.contains(name)) return kUnaryFunctions.at(name)(first);
  if (kUnaryOperators.contains(name)) return kUnaryOperators.at(name)(first);
  if (kBinaryFunctions.contains(name)) return kBinaryFunctions.at(name)(first, operands.at(1));
  if (kBinaryOperators.contains(name)) return kBinaryOperators.at(name)(first, operands.at(1));
  if (name == "where") return where(first, operands.at(1), operands.at(2));
  if (name == "clip") return clip(first, operands.at(1), operands.at(2));
  return cast(first, dtype_named(name));
}

Accuracy accuracy_of(const std::string& name) {
  // CUDA's documented bounds for float64.
  if (name == "erfc") return {.ulps = 5};
  if (name == "tgamma") return {.ulps = 10};
  // Near their negative zeros these are differences of terms of about this size.
  if (name == "lgamma" || name == "digamma") return {.ulps = 4, .smallest_scale = 4};
  // The larger operand and a term of up to log 2 cancel.
  if (name == "logaddexp") return {.ulps = 4, .smallest_scale = 1, .keeps_sign_of_zero = false};
  if (kSelections.contains(name)) return {.keeps_sign_of_zero = false};
  return {.ulps = kElementary.contains(name) ? 4.0 : 0.0};
}

double ulps_between(long double got, long double wanted, DType dtype, double smallest_scale) {
  const bool single = is_single_precision(dtype);
  const long double rounded = single ? static_cast<float>(wanted) : static_cast<double>(wanted);
  if (!std::isfinite(got) || !std::isfinite(wanted)) {
    return got == rounded || (std::isnan(got) && std::isnan(rounded)) ? 0 : kInf;
  }
  const double smallest_normal =
      single ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  const long double scale = std::max<long double>({std::abs(wanted), smallest_scale, smallest_normal});
  const long double ulp = std::ldexp(static_cast<long double>(epsilon_of(dtype)), std::ilogb(scale));
  return static_cast<double>(std::abs(got - wanted) / ulp);
}

}  // namespace tests
