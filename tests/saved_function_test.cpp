// Functions go through files and carry on.
#include <gmock/gmock.h>

#include <thread>

#include "runtime/io/saved_schema.hpp"
#include "runtime/io/zip.hpp"
#include "support/backend.hpp"
#include "support/child_process.hpp"
#include "support/every_primitive.hpp"
#include "support/files.hpp"
#include "support/graph_families.hpp"
#include "support/seeds.hpp"

namespace tests {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* kFixture = "tests/data/format1.symx";

/// Each output of `got` against the interpreter's for the output of that name in `wanted`, over two calls.
void expect_same_outputs(const sx::Function& got, const sx::Function& wanted) {
  const std::vector<sx::Port> names = wanted.outputs();
  for (int call = 0; call < 2; ++call) {
    const sx::Outputs results = got.call(every_primitives_arguments());
    const sx::Flags interpreted("device=cpu,mode=reference");
    const sx::Outputs expected = wanted.call(every_primitives_arguments());
    for (std::size_t k = 0; const sx::Port& output : got.outputs()) {
      const auto position = std::ranges::find(names, output.name, &sx::Port::name) - names.begin();
      EXPECT_TRUE(matches(results[k++], expected[position], {1e-12, 1e-12})) << output.name;
    }
  }
}

sx::Function every_primitive_after_one_call() {
  sx::Function f = every_primitive();
  const sx::Flags interpreted("device=cpu,mode=reference");
  f.call(every_primitives_arguments());
  return f;
}

SUITE_ON_EVERY_BACKEND(SavedFunction);

TEST_P(SavedFunction, OfFormat1Opens) {
  const sx::Function f = sx::load_function(kFixture, every_primitives_options());
  EXPECT_EQ(f.outputs().size(), 121);
  expect_same_outputs(f, every_primitive_after_one_call());
}

TEST_P(SavedFunction, KeepsEveryPrimitive) {
  const sx::Function f = every_primitive_after_one_call();
  expect_same_outputs(through_a_file(f, every_primitives_options()), f);
}

TEST_P(SavedFunction, CarriesOnWithItsStateAndItsDraws) {
  const sx::RandomStream random(std::numeric_limits<std::uint64_t>::max());
  const Var x = sx::vector<float>("x");
  const sx::Shared log = sx::shared(Floats{}, "log");
  const sx::Function f = sx::function(
      {x}, sum(log), {.updates = {{log, sx::concatenate({log, x * random.uniform({1}, x.dtype())})}}});
  f(Floats{1, 2});
  const sx::Function g = through_a_file(f);
  for (int call = 0; call < 3; ++call) EXPECT_TRUE(matches(g(Floats{3}), f(Floats{3})));
  EXPECT_TRUE(matches(g.shared_variables().at(0).get_value(), log.get_value()));
  EXPECT_EQ(g.shared_variables()[0].name(), "log");
}

TEST_P(SavedFunction, KeepsItsChecksAndTheirLines) {
  const Var a = sx::matrix<double>("a"), i = sx::vector<int>("i");
  const sx::Function f = through_a_file(sx::function({a, i}, inv(a)(i)));
  const Array identity(Doubles{1, 0, 0, 1}, {2, 2});
  EXPECT_ERROR(IndexError, f(identity, std::vector{2}), "saved_function_test.cpp", "index 2");
  EXPECT_ERROR(NumericError, f(Array::zeros({2, 2}, DType::float64), std::vector{0}), "a is singular");
  EXPECT_ERROR(ShapeError, f(Array::zeros({2, 3}, DType::float64), std::vector{0}), "a (2, 3) is not square");
  EXPECT_TRUE(holds(f(identity, std::vector{1}), Doubles{0, 1}));
}

TEST_P(SavedFunction, MayShareVariablesThatTheCallerGives) {
  const sx::Shared w = sx::shared(Doubles{1, 2}, "w");
  const sx::Function train = sx::function({}, sx::Vars{}, {.updates = {{w, 2 * w}}});
  Doubles own{5, 6, 7};
  const sx::Shared view = sx::shared_view(Array::view(own.data(), {3}), "w");
  through_a_file(train, {.shared = {view}})();
  EXPECT_EQ(own, (Doubles{10, 12, 14}));
  EXPECT_ERROR(IoError, through_a_file(train, {.shared = {sx::shared(1.0, "w")}}),
               "'w' is float64 of rank 1");
  EXPECT_ERROR(IoError, through_a_file(train, {.shared = {sx::shared(1.0, "v")}}),
               "no shared variable named 'v'");
}

TEST_P(SavedFunction, IsOneMomentsStateWhileOthersCall) {
  const sx::Shared up = sx::shared(Doubles(999, 0), "up"), down = sx::shared(Doubles(999, 0), "down");
  const sx::Function f = sx::function({}, sum(abs(up + down)), {.updates = {{up, up + 1}, {down, down - 1}}});
  const std::jthread caller([&](const std::stop_token& stop) {
    const sx::Flags own(flags());
    while (!stop.stop_requested()) f();
  });
  for (int k = 0; k < 10; ++k) EXPECT_EQ(through_a_file(f)().item<double>(), 0);
}

TEST(SavedRandomGraphs, ComputeTheSameBits) {
  const sx::Flags interpreted("device=cpu,mode=reference");
  for_each_seed(60, [](std::uint64_t seed) {
    const RandomGraph graph = seed % 2 == 0 ? exact_graph(seed) : smooth_graph(seed);
    sx::Vars outputs;
    for (const Term& output : graph.outputs) outputs.push_back(output.var);
    const sx::Function f = sx::function(graph.inputs, outputs);
    const sx::Outputs got = through_a_file(f).call(graph.arguments), wanted = f.call(graph.arguments);
    for (std::size_t k = 0; k < outputs.size(); ++k) EXPECT_TRUE(matches(got[k], wanted[k])) << graph.recipe;
  });
}

template <class E>
void expect_every_spelling(const std::string& document) {
  for (const auto& [value, name] : sx::saved::spellings<E>()) {
    EXPECT_TRUE(name == "formula" || document.find('"' + name + '"') != std::string::npos) << name;
  }
}

// A new primitive needs a fixture of its own, beside the old ones.
TEST(SavedFormat, HasAFixtureForAllItsNames) {
  const std::string document = sx::ZipReader(kFixture).read_text(sx::saved::kDocument);
  [&]<class... P>(std::type_identity<std::variant<P...>>) {
    for (const std::string_view name : {sx::saved::kName<P>...})
      EXPECT_TRUE(name.empty() || document.find("\"op\":\"" + std::string(name) + '"') != std::string::npos)
          << name;
  }(std::type_identity<sx::Primitive>());
  for (const std::string name : {"shared", "stream", "literal", "constant", "routine", "require"})
    EXPECT_THAT(document, HasSubstr("\"op\":\"" + name + '"'));
  expect_every_spelling<DType>(document);
  expect_every_spelling<sx::Op>(document);
  expect_every_spelling<sx::Reducer>(document);
  expect_every_spelling<sx::Edge>(document);
  expect_every_spelling<sx::Repeats>(document);
  expect_every_spelling<sx::Normalize::Kind>(document);
  expect_every_spelling<sx::RoutineSpec::Kind>(document);
}

TEST(SavedFormat, DoesNotGrowWhenItIsSavedAgain) {
  const sx::Function once = sx::load_function(kFixture, every_primitives_options());
  EXPECT_EQ(to_string(through_a_file(once, every_primitives_options())), to_string(once));
}

TEST(SavedFormat, KeepsTheBitsOfNumbers) {
  const Var x = sx::scalar<double>();
  const sx::Function f =
      through_a_file(sx::function({x}, {copysign(x, -0.0), x + kNan, x - kInf, x * 5e-324}));
  const sx::Outputs got = f(1.0);
  for (std::size_t k = 0; const double wanted : {-1.0, kNan, -kInf, 5e-324})
    EXPECT_TRUE(holds(got[k++], Doubles{wanted}));
}

TEST(SavedFormat, HoldsGraphsOfAnyDepth) {
  const Var x = sx::scalar<std::int64_t>();
  Var y = x;
  for (int k = 0; k < 50000; ++k) y = -y + 1;
  EXPECT_EQ(through_a_file(sx::function({x}, y, {.flags = "mode=reference"}))(7).item<int>(), 7);
}

TEST(SavedFlags, YieldToTheLoadersAndNameNoProgram) {
  const Var x = sx::vector<double>("x"), i = sx::scalar<int>("i");
  const sx::Function f =
      sx::function({x, i}, x(i), {.flags = "'bounds=clamp', cxx=/no/such, Cache_Dir='/no,where'"});
  EXPECT_EQ(through_a_file(f)(Doubles{1, 2}, 9).item<double>(), 2);
  EXPECT_THAT(to_string(through_a_file(f)), Not(HasSubstr("/no")));
  EXPECT_ERROR(IndexError, through_a_file(f, {.flags = "\"bounds=check\""})(Doubles{1, 2}, 9), "9");
  EXPECT_EQ(through_a_file(through_a_file(f, {.flags = "bounds=check"}))(Doubles{1, 2}, 9).item<double>(), 2);
  EXPECT_ERROR(ValueError, through_a_file(f, {.flags = "bonds=check"}), "LoadOptions::flags", "bounds");
}

TEST(SavedCode, RunsOnlyIfItIsTrusted) {
  EXPECT_ERROR(IoError, sx::load_function(kFixture), "format1.symx", "trust_code");
  EXPECT_THAT(
      sx::describe_saved_function(kFixture),
      testing::AllOf(HasSubstr("input   a: float64(?, 5)"), HasSubstr("shared  state: float64(3,), updated"),
                     HasSubstr("seed 7, after 1 calls"), HasSubstr("twice(v) * v"), HasSubstr("__global__")));
}

TEST(SavedCode, IsNotMadeOfNames) {
  const Var x = sx::vector<double>("*/ #error name\n");
  const sx::Function f = through_a_file(sx::function({x}, (x + 1).named("\xff\n#error label")));
  EXPECT_THAT(f.source(Doubles{1, 2}), Not(HasSubstr("#error")));
}

TEST(SavedCode, NeedsItsHostFunctionsByName) {
  const auto fill = [](double value) {
    return [=](const std::vector<Array>& /*inputs*/, const std::vector<Array>& results) {
      *results[0].data<double>() = value;
    };
  };
  sx::CustomOp op{.name = "level", .results = {{DType::float64, {}}}, .host = fill(1)};
  const sx::Function f = sx::function({}, custom_op(op, {}));
  EXPECT_ERROR(IoError, through_a_file(f), "level", "host_functions");
  EXPECT_EQ(through_a_file(f, {.host_functions = {{"level", fill(4)}}})().item<double>(), 4);
  op.name.clear();
  EXPECT_ERROR(ValueError, through_a_file(sx::function({}, custom_op(op, {}))), "needs a name");
}

}  // namespace
}  // namespace tests
