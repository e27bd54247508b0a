// Making and calling functions: arguments, results, givens, destinations and threads.
#include <gmock/gmock.h>

#include <future>
#include <sstream>

#include "support/backend.hpp"

namespace tests {
namespace {

using testing::HasSubstr;

SUITE_ON_EVERY_BACKEND(Call);

TEST_P(Call, TakesEveryKindOfArgument) {
  const Var x = sx::vector<double>("x");
  const auto twice = sx::function({x}, 2 * x);
  const Doubles values{1, 2};
  const std::vector<Array> list{values};
  const Array wanted = Doubles{2, 4};
  EXPECT_TRUE(matches(twice(values), wanted));
  EXPECT_TRUE(matches(twice(std::span(values)), wanted));
  EXPECT_TRUE(matches(twice(std::array{1.0, 2.0}), wanted));
  EXPECT_TRUE(matches(twice(list[0].to(sx::current_device())), wanted));
  EXPECT_TRUE(matches(twice(twice(Doubles{0.5, 1})), wanted));
  EXPECT_TRUE(matches(twice.call(list), wanted));
  EXPECT_EQ(twice(values)[0].device(), sx::current_device());
}

TEST_P(Call, ArraysWidenButDoNotNarrow) {
  const Var x = sx::vector<float>("velocity");
  const auto f = sx::function({x}, -x);
  EXPECT_TRUE(matches(f(std::vector<std::int16_t>{1, 2}), Floats{-1, -2}));
  EXPECT_TRUE(matches(f(Array(std::vector<bool>{true})), Floats{-1}));
  EXPECT_ERROR(TypeError, f(Doubles{1}), "velocity", "float64", "float32", "allow_input_downcast");
  EXPECT_ERROR(TypeError, f(std::vector<int>{1}), "velocity", "int32");
  const sx::Flags lenient("allow_input_downcast=true");
  EXPECT_TRUE(matches(f(Doubles{0.1}), Floats{-0.1F}));
}

TEST_P(Call, ANumberFitsAnyDTypeOfItsKindOrAHigherOne) {
  const Var a = sx::scalar<float>("gain"), n = sx::scalar<std::uint8_t>("level");
  const Var z = sx::scalar<std::complex<float>>("phase");
  const auto f = sx::function({a, n, z}, {a, n, z});
  const auto out = f(0.1, 255LL, 2);
  EXPECT_TRUE(matches(out[0], 0.1F));
  EXPECT_TRUE(matches(out[1], make_array(DType::uint8, {}, {255})));
  EXPECT_TRUE(matches(out[2], std::complex<float>(2)));
  EXPECT_TRUE(matches(f(3, true, 0.5)[0], 3.0F));
  EXPECT_ERROR(TypeError, f(1, 256, 1), "level", "256");
  EXPECT_ERROR(TypeError, f(1, -1, 1), "level");
  EXPECT_ERROR(TypeError, f(1, 2.0, 1), "level");
  EXPECT_ERROR(TypeError, f(std::complex<double>(1), 1, 1), "gain");
  EXPECT_ERROR(TypeError, f(Array(2.0), 1, 1), "gain", "float64");
}

TEST_P(Call, CountRankAndFixedExtentsAreChecked) {
  const Var points = sx::input(DType::float64, {sx::dynamic, 3}, "points");
  const auto f = sx::function({points}, points + 1);
  EXPECT_ERROR(TypeError, f(), "points");
  EXPECT_ERROR(TypeError, f(counting({1, 3}), 1));
  EXPECT_ERROR(TypeError, f(Doubles(3)), "points");
  EXPECT_ERROR(TypeError, f(1.0), "points");
  EXPECT_ERROR(ShapeError, f(counting({2, 4})), "points", "(2, 4)");
  EXPECT_ERROR(ShapeError, f(counting({2, 1})), "points", "(2, 1)");
  EXPECT_TRUE(holds(f(counting({1, 3})), {1, 2, 3}));
}

TEST_P(Call, OnePlanIsNotMistakenForAnother) {
  const Var a = sx::matrix<double>("a"), b = sx::matrix<double>("b");
  const auto f = sx::function({a, b}, a - 2 * b);
  const Array storage = counting({400}).to(sx::current_device());
  // Equal extents, equal pointers and alignment come first, and are then taken away.
  const std::vector<std::pair<Array, Array>> calls{
      {view_of(storage, 0, {12, 12}, {12, 1}), view_of(storage, 0, {12, 12}, {12, 1})},
      {view_of(storage, 0, {12, 12}, {12, 1}), view_of(storage, 144, {12, 12}, {12, 1})},
      {view_of(storage, 1, {12, 12}, {12, 1}), view_of(storage, 147, {12, 12}, {12, 1})},
      {view_of(storage, 0, {12, 12}, {12, 1}), view_of(storage, 0, {12, 12}, {1, 12})},
      {view_of(storage, 0, {12, 13}, {13, 1}), view_of(storage, 399, {12, 13}, {-20, -1})}};
  for (const auto& [first, second] : calls) {
    Numbers wanted = numbers_in(first);
    const Numbers subtrahends = numbers_in(second);
    for (std::size_t i = 0; i < wanted.size(); ++i) wanted[i] -= 2.0L * subtrahends[i];
    EXPECT_TRUE(holds(f(first, second), wanted));
  }
}

TEST_P(Call, ResultsOwnTheirMemory) {
  const Var x = sx::vector<double>("x");
  const Var y = x + 1, table = sx::constant(Doubles{7, 8});
  const auto f = sx::function({x}, {x, reshape(x, {2, 1}), y, y, x + 1, table});
  Doubles values{1, 2};
  const auto out = f(values);
  values = {-1, -1};
  const auto later = f(values);
  EXPECT_TRUE(holds(out[0], {1, 2}));
  EXPECT_TRUE(holds(out[1], {1, 2}));
  for (int i = 2; i < 5; ++i) EXPECT_TRUE(holds(out[i], {2, 3}));
  EXPECT_TRUE(holds(out[5], {7, 8}));
  EXPECT_NE(out[2].data<double>(), out[3].data<double>());
  EXPECT_NE(out[2].data<double>(), out[4].data<double>());
  EXPECT_NE(out[5].data<double>(), later[5].data<double>());
}

TEST_P(Call, ResultsOutliveTheirFunctionAndArguments) {
  const Var x = sx::vector<float>("x");
  Floats values(1 << 20, 1);
  const Array result = sx::function({x}, x + 1)(values);
  std::fill(values.begin(), values.end(), -5.0F);
  EXPECT_TRUE(result.to_vector<float>() == Floats(1 << 20, 2));
}

TEST_P(Call, OutputsConvertOnlyWhenThereIsOne) {
  const Var x = sx::scalar<double>("x");
  const auto two = sx::function({x}, {x, -x})(1.0), none = sx::function({x}, {})(1.0);
  EXPECT_EQ(two.count(), 2U);
  EXPECT_EQ(none.count(), 0U);
  EXPECT_ERROR(IndexError, two[2], "2");
  EXPECT_ERROR(TypeError, two.item<double>());
  EXPECT_ERROR(TypeError, matches(two, 1.0));
  EXPECT_ERROR(TypeError, none.only());
  std::ostringstream text;
  text << sx::eval({sx::arange(3)});
  EXPECT_EQ(text.str(), "[0 1 2]");
}

TEST_P(Call, GivensReplaceInputsIntermediatesAndSharedVariables) {
  const Var x = sx::vector<double>("x"), y = sx::vector<double>("y");
  const auto scale = sx::shared(10.0);
  const Var hidden = x + 1;
  EXPECT_TRUE(holds(sx::function({y}, x * x, {.givens = {{x, y + 1}}})(Doubles{2}), {9}));
  EXPECT_TRUE(
      holds(sx::function({x, y}, hidden * (x + 1), {.givens = {{hidden, y}}})(Doubles{2}, Doubles{5}), {15}));
  EXPECT_TRUE(holds(sx::function({x}, x * scale, {.givens = {{scale, sum(x)}}})(Doubles{1, 2}), {3, 6}));
  EXPECT_TRUE(holds(sx::function({y}, x.shape(0), {.givens = {{x, y * 2}}})(Doubles(7)), {7}));
  EXPECT_THROW(sx::function({y}, x * x, {.givens = {{x, sum(y)}}}), sx::TypeError);
}

TEST_P(Call, GivensKeepFixedExtentsAndTheLinesOfErrors) {
  const Var x = sx::vector<double>("x"), y = sx::vector<double>("y"), z = sx::vector<double>("z");
  const Var angle = atan2(x, z);
  const auto f = sx::function({y, z}, angle, {.givens = {{x, y}}});
  EXPECT_ERROR(ShapeError, f(Doubles(2), Doubles(3)), "atan2 at function_test.cpp");

  const Var pair = sx::input(DType::float64, {2});
  const auto g = sx::function({y}, sum(pair), {.givens = {{pair, y}}});
  EXPECT_TRUE(holds(g(Doubles{1, 2}), {3}));
  EXPECT_THROW(g(Doubles{1}), sx::ShapeError);
  EXPECT_THROW(g(Doubles{1, 2, 3}), sx::ShapeError);
}

TEST_P(Call, NamesNeverReachTheCompiler) {
  const Var a = sx::vector<int>("double"), b = sx::vector<int>("*/ \"\n#error {0}");
  const std::vector<int> values{3};
  EXPECT_TRUE(holds(sx::function({a, b}, (a * b).named("\\"))(values, values), {9}));
}

TEST_P(Call, ManyThreadsShareOneFunction) {
  const Var m = sx::matrix<double>("m");
  const auto f = sx::function({m}, sum(m - min(m, 0, sx::keepdims)) + sum(m));
  std::vector<std::future<void>> workers(4);
  for (int worker = 0; worker < 4; ++worker) {
    workers[worker] = std::async(std::launch::async, [&, worker] {
      const sx::Flags same_backend(flags());
      for (int call = 0; call < 25; ++call) {
        const int rows = 20 + 16 * (call % 3);
        const Array values(Doubles(std::size_t{48} * rows, worker + call), {rows, 48});
        EXPECT_EQ(f(values).item<int>(), 48 * rows * (worker + call));
      }
    });
  }
  for (auto& worker : workers) worker.get();
}

TEST(FunctionErrors, InputsAreChecked) {
  const Var x = sx::vector<double>("known"), y = sx::vector<double>("forgotten");
  EXPECT_ERROR(ValueError, sx::function({x}, x + y), "forgotten");
  EXPECT_ERROR(ValueError, sx::function({x}, sx::zeros({y.shape(0)})), "forgotten");
  EXPECT_ERROR(ValueError, sx::eval(y + 1), "forgotten");
  EXPECT_ERROR(ValueError, sx::function({x, x}, x), "known");
  EXPECT_ERROR(ValueError, sx::function({x + 1}, x));
  EXPECT_ERROR(ValueError, sx::function({sx::shared(1.0, "state")}, 1), "state");
  EXPECT_THROW(sx::Function()(), sx::Error);
}

SUITE_ON_EVERY_BACKEND(Into);

TEST_P(Into, FillsVectorsAndArrays) {
  const Var m = sx::matrix<double>("m");
  const auto f = sx::function({m}, {m.T(), m > 2, sum(m)});
  Doubles flat(6);
  std::vector<bool> mask(6);
  const Array total = Array::zeros({}, DType::float64, sx::current_device());
  f.into({flat, mask, total}, counting({2, 3}));
  EXPECT_EQ(flat, Doubles({0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(mask, std::vector<bool>({false, false, false, true, true, true}));
  EXPECT_EQ(total.item<double>(), 15);

  const std::vector<Array> list{Array::zeros({2, 1}, DType::float64), Array::zeros({1, 2}, DType::boolean),
                                total};
  f.into(list, Array(Doubles{1, 5}, {1, 2}));
  EXPECT_TRUE(holds(list[0], {1, 5}));
  EXPECT_TRUE(holds(list[1], {0, 1}));
  EXPECT_EQ(total.item<double>(), 6);
}

TEST_P(Into, LeavesTheGapsOfAStridedDestinationAlone) {
  const Var m = sx::matrix<double>("m");
  const auto f = sx::function({m}, m + 1);
  for (const sx::Device device : {sx::Device::cpu(), sx::current_device()}) {
    const Array storage = Array(Doubles(8, -1)).to(device);
    f.into({view_of(storage, 5, {2, 2}, {2, -4})}, counting({2, 2}));
    EXPECT_TRUE(holds(storage, {-1, 2, -1, 4, -1, 1, -1, 3})) << device;
  }
}

TEST_P(Into, ADestinationMayOverlapAnArgument) {
  constexpr int kLength = 5001;
  const Var x = sx::vector<double>("x");
  const auto f = sx::function({x}, 2 * x);
  for (const auto& [offset, stride] : {std::pair{1, 1}, {2, 1}, {0, 1}, {kLength, -1}}) {
    const Array storage = counting({kLength + 2}).to(sx::current_device());
    const Array destination = view_of(storage, offset, {kLength}, {stride});
    f.into({destination}, view_of(storage, 1, {kLength}, {1}));
    Doubles wanted(kLength);
    for (int i = 0; i < kLength; ++i) wanted[i] = 2 * (i + 1);
    EXPECT_TRUE(holds(destination, wanted)) << "from " << offset << " by " << stride;
  }
}

TEST_P(Into, EveryResultSeesTheArgumentsAsTheyWere) {
  const Var x = sx::vector<double>("x"), y = sx::vector<double>("y"), m = sx::matrix<double>("m");
  Doubles xs{1, 2}, ys{10, 20};
  sx::function({x, y}, {y, x + sum(y)}).into({xs, ys}, xs, ys);
  EXPECT_EQ(xs, Doubles({10, 20}));
  EXPECT_EQ(ys, Doubles({31, 32}));

  const Array square = counting({50, 50}).to(sx::current_device()), original = counting({50, 50});
  sx::function({m}, m.T()).into({square}, square);
  EXPECT_TRUE(matches(square, view_of(original, 0, {50, 50}, {1, 50})));

  const Array ones = Array(Doubles(2500, 1), {50, 50}).to(sx::current_device());
  sx::function({m}, matmul(m, m)).into({ones}, ones);
  EXPECT_TRUE(holds(ones, Doubles(2500, 50)));
}

TEST_P(Into, DestinationsAreChecked) {
  const Var x = sx::vector<double>("x");
  const auto f = sx::function({x}, x + 1);
  const Doubles fixed{1, 2};
  Doubles right(2), longer(3);
  Floats narrower(2);
  EXPECT_ERROR(ValueError, f.into({Array::view(fixed.data(), {2})}, fixed), "const");
  EXPECT_ERROR(TypeError, f.into({narrower}, fixed), "float32", "float64");
  EXPECT_ERROR(ShapeError, f.into({longer}, fixed), "(2,)");
  EXPECT_ERROR(ShapeError, f.into({counting({1})}, fixed), "(1,)", "(2,)");
  EXPECT_ERROR(TypeError, f.into({right, longer}, fixed));
  EXPECT_EQ(fixed, Doubles({1, 2}));
}

SUITE_ON_COMPILED_BACKENDS(Transfers);

TEST_P(Transfers, OnlyHostArraysAreMovedAndCounted) {
  constexpr int kLength = 1 << 18;
  const Var a = sx::scalar<double>("a"), x = sx::vector<double>("x");
  const auto f = sx::function({a, x}, a * x);
  const Doubles host(kLength, 1);
  const Array there = f(2, host);
  const std::int64_t moved = sx::current_device().is_gpu() ? 8 * kLength : 0;
  EXPECT_EQ(change_in(&sx::Counters::bytes_to_device, [&] { f(2, host); }), moved);
  EXPECT_EQ(change_in(&sx::Counters::bytes_to_device, [&] { f(3, there); }), 0);
  EXPECT_EQ(change_in(&sx::Counters::bytes_to_host, [&] { f(3, there); }), 0);
  EXPECT_EQ(change_in(&sx::Counters::bytes_to_host, [&] { there.to_vector<double>(); }), moved);
  EXPECT_EQ(change_in(&sx::Counters::bytes_in_use, [&] { f(3, there); }), 0);
  EXPECT_LT(extra_bytes_in([&] { f.into({there}, 3, there); }), kLength);

  const sx::Flags on_host("device=cpu");
  const Array back = f(0.5, there);
  EXPECT_EQ(back.device(), sx::Device::cpu());
  EXPECT_TRUE(holds(back, Doubles(kLength, 3)));
}

TEST(Inspection, NeedsNoDeviceAndRunsNothing) {
  const auto state = sx::shared(Doubles(100, 1));
  const Var x = sx::vector<double>("x");
  for (const std::string device : {"cpu", "gpu"}) {
    const auto f = sx::function({x}, tanh(x), {.updates = {{state, state + x}}, .flags = "device=" + device});
    std::string explanation, source;
    const auto inspect = [&] {
      explanation = f.explain(Doubles(100, 1));
      source = f.source(Doubles(100, 1));
    };
    EXPECT_EQ(launches_in(inspect), 0);
    EXPECT_THAT(explanation, HasSubstr("tanh"));
    EXPECT_THAT(source, HasSubstr("tanh"));
    EXPECT_EQ(source.find("__global__") != std::string::npos, device == "gpu");
  }
  EXPECT_TRUE(holds(state.get_value(), Doubles(100, 1)));
}

TEST(Inspection, EqualGraphsGiveEqualSourceWhateverTheirNames) {
  const auto source_with = [](const std::string& name, const std::string& device) {
    const Var m = sx::matrix<float>(name);
    return sx::function({m}, {softmax(m).named(name), sum(m * m, 0)}, {.flags = device})
        .source(counting({20, 30}, DType::float32));
  };
  for (const char* device : {"device=cpu", "device=gpu"}) {
    EXPECT_EQ(source_with("apples", device), source_with("pears", device));
  }
}

}  // namespace
}  // namespace tests
