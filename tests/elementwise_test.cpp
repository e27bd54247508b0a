// Elementwise operations and promotion on every dtype, against the NumPy results in tests/data.
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <iterator>
#include <sstream>
#include <stdexcept>

#include "support/backend.hpp"
#include "support/operations.hpp"

namespace tests {
namespace {

using Words = std::vector<std::string>;

std::vector<Words> read_table(const std::string& name) {
  std::ifstream file("tests/data/" + name);
  if (!file) throw std::runtime_error("cannot read tests/data/" + name + ": run from the repository's root");
  std::vector<Words> rows;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with('#')) continue;
    std::istringstream words(line);
    rows.emplace_back(std::istream_iterator<std::string>(words), std::istream_iterator<std::string>());
  }
  return rows;
}

long double parse_real(const char* text, DType dtype) {
  if (!is_inexact(dtype)) return std::strtold(text, nullptr);
  return is_single_precision(dtype) ? std::strtof(text, nullptr) : std::strtod(text, nullptr);
}

/// An operand or a result. The dtype is absent where the operation is a TypeError.
struct Row {
  std::string name;
  std::optional<DType> dtype;
  Numbers values;
};

Row parse_row(const Words& words) {
  if (words.at(1) == "TypeError") return {.name = words[0]};
  const DType dtype = dtype_named(words[1]);
  Row row{.name = words[0], .dtype = dtype};
  for (std::size_t i = 2; i < words.size(); ++i) {
    const std::size_t comma = words[i].find(',');
    const long double imag = comma == std::string::npos ? 0 : parse_real(&words[i][comma + 1], dtype);
    row.values.emplace_back(parse_real(words[i].c_str(), dtype), imag);
  }
  return row;
}

struct Group {
  std::string title;
  std::vector<Array> operands;
  std::vector<Row> results;
};

std::vector<Group> read_groups() {
  std::vector<Group> groups;
  for (const Words& words : read_table("elementwise.txt")) {
    if (words[0] == "group") {
      groups.push_back({.title = words[1]});
    } else if (Row row = parse_row(words); row.name == "operand" && row.dtype) {
      groups.back().operands.push_back(make_array(*row.dtype, {row.values.size()}, row.values));
    } else {
      groups.back().results.push_back(std::move(row));
    }
  }
  return groups;
}

/// Flat arrays that together list every combination of the operands' values.
std::vector<Array> combinations_of(const std::vector<Array>& operands) {
  std::int64_t count = 1;
  for (const Array& operand : operands) count *= operand.size();
  std::vector<Array> combinations;
  std::int64_t repeats = count;
  for (const Array& operand : operands) {
    repeats /= operand.size();
    const Numbers choices = numbers_in(operand);
    Numbers values(count);
    for (std::int64_t i = 0; i < count; ++i) values[i] = choices[i / repeats % operand.size()];
    combinations.push_back(make_array(operand.dtype(), {count}, values));
  }
  return combinations;
}

bool is_accurate(const Number& got, const Number& wanted, DType dtype, const Accuracy& accuracy) {
  const bool both_zero = got == Number(0) && wanted == Number(0);
  if (both_zero && is_inexact(dtype) && !is_complex(dtype) && accuracy.keeps_sign_of_zero) {
    return std::signbit(got.real()) == std::signbit(wanted.real());
  }
  if (!is_inexact(dtype)) return got == wanted;
  return ulps_between(got.real(), wanted.real(), dtype, accuracy.smallest_scale) <= accuracy.ulps &&
         ulps_between(got.imag(), wanted.imag(), dtype, accuracy.smallest_scale) <= accuracy.ulps;
}

void check_result(const Row& wanted, const Array& result, const std::vector<Array>& arguments) {
  ASSERT_EQ(result.dtype(), wanted.dtype) << wanted.name;
  const Numbers got = numbers_in(result);
  ASSERT_EQ(got.size(), wanted.values.size()) << wanted.name;
  if (is_complex(arguments[0].dtype()) && is_inexact(result.dtype())) {
    // A complex function takes several real operations, and the error of pow grows with |b log a| < 16.
    const double epsilons = wanted.name == "pow" ? 64 : 16;
    EXPECT_TRUE(holds(result, wanted.values, {.relative = epsilons * epsilon_of(result.dtype())}))
        << wanted.name;
    return;
  }
  const Accuracy accuracy = accuracy_of(wanted.name);
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (is_accurate(got[i], wanted.values[i], result.dtype(), accuracy)) continue;
    std::ostringstream message;
    message << std::setprecision(20) << wanted.name << " of";
    for (const Array& argument : arguments) message << " " << numbers_in(argument)[i].real();
    message << " is " << got[i] << ", not " << wanted.values[i];
    FAIL() << message.str();
  }
}

/// Runs all of a group's operations as one function.
void check_group(const Group& group) {
  sx::Vars inputs;
  std::string dtypes;
  for (const Array& operand : group.operands) {
    inputs.push_back(sx::tensor(operand.dtype(), 1));
    dtypes += to_string(operand.dtype()) + " ";
  }
  SCOPED_TRACE(dtypes);

  sx::Vars outputs;
  std::vector<const Row*> wanted;
  for (const Row& row : group.results) {
    if (row.dtype) {
      outputs.push_back(build(row.name, inputs));
      wanted.push_back(&row);
    } else {
      EXPECT_ERROR(TypeError, build(row.name, inputs)) << row.name;
    }
  }
  const std::vector<Array> arguments = combinations_of(group.operands);
  const sx::Outputs results = sx::function(inputs, outputs).call(arguments);
  for (std::size_t i = 0; i < wanted.size(); ++i) check_result(*wanted[i], results[i], arguments);
}

void check_groups(const std::string& title) {
  static const std::vector<Group> groups = read_groups();
  int checked = 0;
  for (const Group& group : groups) {
    if (group.title != title) continue;
    check_group(group);
    ++checked;
  }
  EXPECT_GT(checked, 0);
}

SUITE_ON_EVERY_BACKEND(Elementwise);

TEST_P(Elementwise, UnaryOperationsFollowNumPy) { check_groups("unary"); }
TEST_P(Elementwise, BinaryOperationsFollowNumPy) { check_groups("binary"); }
TEST_P(Elementwise, WhereAndClipFollowNumPy) { check_groups("ternary"); }
TEST_P(Elementwise, MixedDTypesFollowNumPy) { check_groups("mixed"); }
TEST_P(Elementwise, CastsWrapIntegersAndSaturateFloats) { check_groups("cast"); }

TEST_P(Elementwise, NumbersTakeTheArraysPrecision) {
  const Var x = sx::vector<float>("x"), u = sx::vector<std::uint8_t>("u");
  const auto out = sx::function({x, u}, {x * 0.1, x == 0.1, u * 255, u + 0.5F, u / 1000, u<300, u> - 1,
                                         u == 258})(Floats{0.1F, 3}, std::vector<std::uint8_t>{2, 255});
  EXPECT_TRUE(matches(out[0], Floats{0.1F * 0.1F, 3 * 0.1F}));
  EXPECT_TRUE(holds(out[1], {1, 0}));
  EXPECT_TRUE(matches(out[2], std::vector<std::uint8_t>{254, 1}));
  EXPECT_TRUE(matches(out[3], Doubles{2.5, 255.5}));
  EXPECT_TRUE(matches(out[4], Doubles{0.002, 0.255}));
  EXPECT_TRUE(holds(out[5], {1, 1}));
  EXPECT_TRUE(holds(out[6], {1, 1}));
  EXPECT_TRUE(holds(out[7], {0, 0}));
}

TEST_P(Elementwise, ConstantsKeepEveryBit) {
  using Limits = std::numeric_limits<double>;
  constexpr auto kLowest = std::numeric_limits<std::int64_t>::min();
  constexpr auto kHighest = std::numeric_limits<std::uint64_t>::max();
  const Var x = sx::vector<double>(), i = sx::vector<std::int64_t>(), u = sx::vector<std::uint64_t>();
  const auto out = sx::function({x, i, u}, {x * (1.0 / 3), x * Limits::denorm_min(), x * Limits::max(),
                                            x * -kInf, x * kNan, i + kLowest, u ^ kHighest})(
      Doubles{1}, Longs{1}, std::vector<std::uint64_t>{1});
  EXPECT_TRUE(holds(out[0], {1.0 / 3}));
  EXPECT_TRUE(holds(out[1], {Limits::denorm_min()}));
  EXPECT_TRUE(holds(out[2], {Limits::max()}));
  EXPECT_TRUE(holds(out[3], {-kInf}));
  EXPECT_TRUE(holds(out[4], {kNan}));
  EXPECT_TRUE(holds(out[5], {kLowest + 1}));
  EXPECT_TRUE(holds(out[6], {kHighest - 1}));
}

TEST_P(Elementwise, SimplifyingKeepsIeeeResults) {
  const Var x = sx::vector<double>("x");
  const Var twin = x;
  const Var huge = x * 1e300;
  const auto out = sx::function(
      {x}, {x * 0, x - twin, x / twin, x == twin, !(x < 1), 1 / (x + 0), 1 / (0 - x), sqrt(x * x),
            huge * 1e300 / 1e300, x / 3, pow(x, 0), pow(x, 2),
            cast(cast(x / 3, DType::float32), DType::float64)})(Doubles{-4, -0.0, 0.0, -kInf, kNan});
  EXPECT_TRUE(holds(out[0], {0, 0, 0, kNan, kNan}));
  EXPECT_TRUE(holds(out[1], {0, 0, 0, kNan, kNan}));
  EXPECT_TRUE(holds(out[2], {1, kNan, kNan, kNan, kNan}));
  EXPECT_TRUE(holds(out[3], {1, 1, 1, 1, 0}));
  EXPECT_TRUE(holds(out[4], {0, 0, 0, 0, 1}));
  EXPECT_TRUE(holds(out[5], {-0.25, kInf, kInf, 0, kNan}));
  EXPECT_TRUE(holds(out[6], {0.25, kInf, kInf, 0, kNan}));
  EXPECT_TRUE(holds(out[7], {4, 0, 0, kInf, kNan}));
  EXPECT_TRUE(holds(out[8], {-kInf, 0, 0, -kInf, kNan}));
  EXPECT_TRUE(holds(out[9], {-4.0 / 3, 0, 0, -kInf, kNan}));
  EXPECT_TRUE(holds(out[10], {1, 1, 1, 1, 1}));
  EXPECT_TRUE(holds(out[11], {16, 0, 0, kInf, kNan}));
  EXPECT_TRUE(holds(out[12], {-4.0F / 3, 0, 0, -kInf, kNan}));
}

TEST_P(Elementwise, IntegerOverflowIsNotOptimisedAway) {
  constexpr int kHighest = std::numeric_limits<int>::max();
  const Var i = sx::vector<int>("i");
  const auto out = sx::function({i}, {i + 1 > i, floor_divide(i * 2, 2), floor_divide(i, 4), i % 4, i % 0})(
      std::vector<int>{kHighest, -7});
  EXPECT_TRUE(holds(out[0], {0, 1}));
  EXPECT_TRUE(holds(out[1], {-1, -7}));
  EXPECT_TRUE(holds(out[2], Longs{kHighest / 4, -2}));
  EXPECT_TRUE(holds(out[3], {3, 1}));
  EXPECT_TRUE(holds(out[4], {0, 0}));
}

TEST_P(Elementwise, StrictMathRoundsEachOperation) {
  const Var x = sx::vector<double>("x"), y = sx::vector<double>("y");
  const auto f = sx::function({x, y}, {x * x - 1, log(1 + y)}, {.flags = "math=strict"});
  // A fused multiply-add would keep the square's 2^-60.
  const auto out = f(Doubles(19, 1 + 0x1p-30), Doubles(19, 1e-20));
  EXPECT_TRUE(holds(out[0], Doubles(19, 0x1p-29)));
  EXPECT_TRUE(holds(out[1], Doubles(19, 0)));
}

TEST_P(Elementwise, EitherPartOfAComplexNumberCanBeNan) {
  const Var z = sx::vector<std::complex<double>>("z");
  const auto out = sx::function(
      {z}, {isnan(z), isfinite(z)})(std::vector<std::complex<double>>{{kNan, 0}, {0, kNan}, {1, 2}});
  EXPECT_TRUE(holds(out[0], {1, 1, 0}));
  EXPECT_TRUE(holds(out[1], {0, 0, 1}));
}

TEST_P(Elementwise, BroadcastingIsDecidedAtTheCall) {
  const Var a = sx::matrix<double>("left"), b = sx::matrix<double>("right");
  const auto f = sx::function({a, b}, 10 * a + b);
  EXPECT_TRUE(matches(f(counting({2, 1}), counting({1, 3})), Array(Doubles{0, 1, 2, 10, 11, 12}, {2, 3})));
  EXPECT_TRUE(matches(f(counting({2, 2}), counting({2, 2})), Array(Doubles{0, 11, 22, 33}, {2, 2})));
  EXPECT_TRUE(matches(f(counting({1, 1}), counting({2, 2})), counting({2, 2})));
  EXPECT_TRUE(matches(f(counting({0, 1}), counting({1, 3})), counting({0, 3})));
  EXPECT_ERROR(ShapeError, f(counting({2, 3}), counting({3, 2})), "(2, 3)", "(3, 2)", "right",
               "elementwise_test.cpp");
  EXPECT_ERROR(ShapeError, f(counting({0, 3}), counting({2, 3})), "(0, 3)");
}

TEST(Promotion, EveryPairFollowsNumPy) {
  const std::vector<Words> table = read_table("promotion.txt");
  ASSERT_EQ(table.size(), kDTypes.size());
  for (const Words& row : table) {
    const Var x = sx::tensor(dtype_named(row[0]), 1);
    sx::Vars others;
    // Rank 0, which NumPy 1 promoted by value.
    for (const DType dtype : kDTypes) others.push_back(sx::tensor(dtype, 0));
    others.insert(others.end(), {true, 1, 1.0, std::complex<double>(0, 1)});
    for (std::size_t column = 0; column < others.size(); ++column) {
      SCOPED_TRACE(row[0] + ", column " + std::to_string(column));
      const DType wanted = dtype_named(row.at(column + 1));
      EXPECT_EQ((x + others[column]).dtype(), wanted);
      EXPECT_EQ((others[column] * x).dtype(), wanted);
      EXPECT_EQ(where(x == 0, x, others[column]).dtype(), wanted);
      EXPECT_EQ((x / others[column]).dtype(), is_inexact(wanted) ? wanted : DType::float64);
      EXPECT_EQ((x < others[column]).dtype(), DType::boolean);
    }
  }
}

TEST(Promotion, ANumbersOwnWidthDoesNotMatter) {
  EXPECT_EQ((sx::vector<std::int8_t>() + 1ULL).dtype(), DType::int8);
  EXPECT_EQ((sx::vector<std::int8_t>() + 1.0F).dtype(), DType::float64);
  EXPECT_EQ((sx::vector<double>() + std::complex<float>(1)).dtype(), DType::complex128);
}

TEST(Promotion, ArithmeticOnNumbersAloneStaysWeak) {
  const Var x = sx::vector<float>();
  EXPECT_EQ((x * (Var(2.0) / 3)).dtype(), DType::float32);
  EXPECT_EQ((x * sx::sqrt(2.0)).dtype(), DType::float32);
  EXPECT_EQ((x + Var()).dtype(), DType::float32);
  EXPECT_EQ((x * sx::constant(2.0)).dtype(), DType::float64);
}

TEST(Promotion, AnIntegerThatDoesNotFitIsRefused) {
  EXPECT_ERROR(TypeError, sx::vector<std::uint8_t>() * 256, "256", "uint8", "elementwise_test.cpp");
  EXPECT_ERROR(TypeError, sx::vector<std::uint64_t>() + -1, "-1", "uint64");
  EXPECT_ERROR(TypeError, sx::vector<std::int8_t>() - 128, "128", "int8");
  EXPECT_ERROR(TypeError, sx::vector<std::int64_t>() + (1ULL << 63), "int64");
  EXPECT_EQ((sx::vector<std::int8_t>() + -128).dtype(), DType::int8);
}

}  // namespace
}  // namespace tests
