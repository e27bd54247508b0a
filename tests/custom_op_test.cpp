// The user's own operations on whole arrays, as host functions and as CUDA source.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "support/finite_differences.hpp"
#include "support/measure.hpp"
#include "support/small_loops.hpp"

namespace tests {
namespace {

using sx::CustomOp;
using Arrays = std::vector<Array>;

constexpr const char* kThisFile = "custom_op_test.cpp";
constexpr const char* kSource = R"(
__global__ void sine(const double* x, double* y, long long n, double phase) {
  const long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x;
  if (i < n) y[i] = sin(x[i] + phase);
}

// One block, with a thread for each element and one more.
extern "C" __global__ void tally(const double* x, const int* scale, double* total, bool* positive, int n) {
  extern __shared__ double staged[];
  if (threadIdx.x < n) {
    staged[threadIdx.x] = x[threadIdx.x];
    positive[threadIdx.x] = x[threadIdx.x] > 0;
  }
  __syncthreads();
  if (threadIdx.x != n) return;
  double sum = 0;
  for (int i = 0; i < n; ++i) sum += staged[i];
  *total = *scale * sum;
})";

enum class Code { host, cuda, both };
constexpr std::array kCodesForAnyDevice{Code::host, Code::both};

CustomOp with_only(Code code, CustomOp op) {
  if (code == Code::host) op.cuda = {};
  if (code == Code::cuda) op.host = {};
  return op;
}

/// sin(x + phase).
CustomOp sine_op(const Var& x, Code code = Code::both, double phase = 0) {
  const auto host = [phase](const Arrays& in, const Arrays& out) {
    const double* first = in[0].data<double>();
    std::transform(first, first + in[0].size(), out[0].data<double>(),
                   [&](double value) { return std::sin(value + phase); });
  };
  const Vars shape = list_of(x.rank(), [&](int axis) { return x.shape(axis); });
  const CustomOp::Cuda cuda{.source = kSource,
                            .kernel = "sine",
                            .grid = {floor_divide(x.size() + 63, 64)},
                            .block = {64},
                            .numbers = {x.size(), phase}};
  return with_only(code,
                   {.name = "my_sine", .results = {{DType::float64, shape}}, .host = host, .cuda = cuda});
}

Var sine(const Var& x, Code code = Code::both) { return custom_op(sine_op(x, code), {x})[0]; }

/// Its rule applies the operation again.
Var smooth_sine(const Var& x, CustomOp::Rule CustomOp::*rule, double phase = 0) {
  CustomOp op = sine_op(x, Code::both, phase);
  op.*rule = [=](const Vars& in, const Vars&, const Vars& seeds) {
    return Vars{smooth_sine(in[0], rule, phase + std::numbers::pi / 2) * seeds[0]};
  };
  return custom_op(op, {x})[0];
}

/// A vector's sum times an int32 scalar, and which of its elements are positive.
CustomOp tally_op(const Var& x, Code code = Code::both) {
  const auto host = [](const Arrays& in, const Arrays& out) {
    const double *first = in[0].data<double>(), *last = first + in[0].size();
    *out[0].data<double>() = in[1].item<int>() * std::accumulate(first, last, 0.0);
    std::transform(first, last, out[1].data<bool>(), [](double value) { return value > 0; });
  };
  const Var n = x.shape(0);
  const CustomOp::Cuda cuda{.source = kSource,
                            .kernel = "tally",
                            .grid = {1},
                            .block = {n + 1},
                            .numbers = {n},
                            .shared_bytes = 8 * n};
  return with_only(code, {.name = "tally",
                          .results = {{DType::float64, {}}, {DType::boolean, {n}}},
                          .host = host,
                          .cuda = cuda});
}

/// Running totals from either end. Each is the other's transpose, which symx cannot see.
Var totals(const Var& x, bool is_reversed, bool has_vjp = true) {
  CustomOp op{.name = "totals", .results = {{DType::float64, {x.shape(0)}}}};
  op.host = [=](const Arrays& in, const Arrays& out) {
    const std::span from(in[0].data<double>(), in[0].size()), to(out[0].data<double>(), in[0].size());
    if (is_reversed) {
      std::partial_sum(from.rbegin(), from.rend(), to.rbegin());
    } else {
      std::partial_sum(from.begin(), from.end(), to.begin());
    }
  };
  op.jvp = [=](const Vars&, const Vars&, const Vars& t) { return Vars{totals(t[0], is_reversed, has_vjp)}; };
  if (has_vjp)
    op.vjp = [=](const Vars&, const Vars&, const Vars& g) { return Vars{totals(g[0], !is_reversed)}; };
  return custom_op(op, {x})[0];
}

Array sines_of(const Array& x, int times = 1) {
  Doubles values = x.to_vector<double>();
  for (double& value : values) {
    for (int i = 0; i < times; ++i) value = std::sin(value);
  }
  return {values, x.shape()};
}

/// Counts the runs of the host function, and throws for an input that starts below 0.
Var watched_sine(const Var& x, int& runs, Code code = Code::host) {
  CustomOp op = sine_op(x, code);
  op.host = [&runs, host = op.host](const Arrays& in, const Arrays& out) {
    ++runs;
    if (*in[0].data<double>() < 0) throw std::domain_error("negative");
    host(in, out);
  };
  return custom_op(op, {x})[0];
}

SUITE_ON_EVERY_BACKEND(CustomOps);

TEST_P(CustomOps, SeeRowMajorArraysOfAnyShape) {
  const Array storage = counting({400}).to(sx::current_device());
  Batch batch;
  for (const Array& value :
       {Array(0.5), counting({0, 3}), counting({1}), counting({3, 5, 70}),
        view_of(storage, 301, {10, 11}, {-1, -20}), view_of(storage, 1, {2, 9}, {0, 1})}) {
    const Var x = batch.input(value);
    batch.label(to_string(value.shape()));
    for (const Code code : kCodesForAnyDevice) batch.expect(sine(x, code), sines_of(value), kRounding);
  }
  const Var m = batch.input(counting({10, 11}));
  batch.expect(sine(sine(m.T(), Code::host).T()), sines_of(counting({10, 11}), 2), kRounding);
  batch.expect(sine(sx::constant(counting({3}))), sines_of(counting({3})), kRounding);
  batch.check();
}

TEST_P(CustomOps, HaveSeveralInputsAndResults) {
  const Var x = sx::vector<double>("x"), scale = sx::scalar<int>("scale");
  for (const Code code : kCodesForAnyDevice) {
    const Vars results = custom_op(tally_op(x, code), {x, scale});
    const auto f = sx::function({x, scale}, results), second = sx::function({x, scale}, results[1]);
    for (const int n : {5, 0, 700, 5, 5, 5}) {
      const Doubles values = ripples(n);
      const Array positive = list_of(n, [&](int i) { return values[i] > 0; });
      for (const int factor : {3, -2}) {
        const sx::Outputs out = f(values, factor);
        EXPECT_TRUE(matches(out[0], factor * std::accumulate(values.begin(), values.end(), 0.0)));
        EXPECT_TRUE(matches(out[1], positive));
      }
      EXPECT_TRUE(matches(second(values, 1), positive));
    }
  }
}

TEST_P(CustomOps, MayHaveNoInputsAndExtentsFromScalars) {
  const Var n = sx::scalar<int>("n");
  const auto host = [](const Arrays&, const Arrays& out) {
    std::iota(out[0].data<int>(), out[0].data<int>() + out[0].size(), 0);
  };
  const auto f = sx::function(
      {n}, sx::custom_op({.name = "iota", .results = {{DType::int32, {n, 2}}}, .host = host}, {}));
  for (const int rows : {3, 0, 50}) EXPECT_TRUE(matches(f(rows), counting({rows, 2}, DType::int32)));
  EXPECT_ERROR(ValueError, f(-1), "iota", kThisFile);
}

TEST_P(CustomOps, OfOneNameButOtherCodeStayApart) {
  Batch batch;
  const Var x = batch.input(Doubles{1, 2, 4}), zero = batch.input(0.0);
  batch.expect(totals(x, false), Doubles{1, 3, 7});
  batch.expect(totals(x, true), Doubles{7, 6, 4});
  for (const double phase : {1.0, 2.0})
    batch.expect(custom_op(sine_op(zero, Code::both, phase), {zero})[0], std::sin(phase), kRounding);
  batch.check();
}

TEST_P(CustomOps, CudaRunsOnAGpuAndNowhereElse) {
  const Var x = sx::vector<double>("x");
  const Array values = counting({100}).to(sx::current_device());
  const bool on_gpu = sx::current_device().is_gpu();
  int runs = 0;
  const auto both = sx::function({x}, watched_sine(x, runs, Code::both));
  EXPECT_EQ(change_in(&sx::Counters::bytes_to_host, [&] { both(values); }), 0);
  EXPECT_EQ(runs, on_gpu ? 0 : 1);
  const auto only_cuda = [&]() -> Array { return sx::function({x}, sine(x, Code::cuda))(values); };
  if (on_gpu) {
    EXPECT_TRUE(matches(only_cuda(), sines_of(values), kRounding));
  } else {
    EXPECT_ERROR(ValueError, only_cuda(), "my_sine", kThisFile);
  }
}

TEST_P(CustomOps, RunOncePerEntryAndOnlyWhenNeeded) {
  const Var m = sx::matrix<double>("m"), flag = sx::scalar<bool>("flag");
  int runs = 0;
  const auto runs_for = [&](const Var& y, const Shape& shape) {
    runs = 0;
    sx::function({m, flag}, y)(counting(shape), false).to_vector<double>();
    return runs;
  };
  const Var y = watched_sine(m, runs),
            rows = each_row(m, [&](const Var& v) { return watched_sine(v, runs); });
  EXPECT_EQ(runs_for(y + y.T(), {3, 3}), 1);
  EXPECT_EQ(runs_for(rows, {5, 3}), 5);
  EXPECT_EQ(runs_for(rows, {0, 3}), 0);
  EXPECT_EQ(runs_for(ifelse(flag, y, m), {3, 3}), 0);
  if (GetParam() != Backend::reference) {
    EXPECT_EQ(runs_for(y.shape(0), {3, 3}), 0);
  }
}

TEST_P(CustomOps, UnderVmap) {
  Batch batch;
  const Var x = batch.input(counting({2, 3, 5})), m = batch.input(Array(Doubles{1, -2, 3, 4, 5, -6}, {2, 3}));
  const Var scales = batch.input(std::vector{10, 100});
  for (const Code code : kCodesForAnyDevice) {
    const Unary apply = [&](const Var& v) { return sine(v, code); };
    batch.expect(each_row(x, [&](const Var& rows) { return each_row(rows, apply); }),
                 sines_of(counting({2, 3, 5})), kRounding);
    batch.expect(each_element(x, apply), sines_of(counting({2, 3, 5})), kRounding);
    const auto tally = [&](const Vars& v) { return custom_op(tally_op(v[0], code), v); };
    const Vars mapped = sx::vmap(tally, {m, scales});
    batch.expect(mapped[0], Doubles{20, 300});
    batch.expect(mapped[1], Array(std::vector{true, false, true, true, true, false}, {2, 3}));
    batch.expect(each_row(scales, [&](const Var& s) { return tally({m(0), s})[0]; }), Doubles{20, 200});
  }
  batch.check();
}

TEST_P(CustomOps, InLoopsThatAreCalledManyTimes) {
  const Var x = sx::vector<double>("x"), n = sx::scalar<int>("n");
  for (const Code code : kCodesForAnyDevice) {
    const Unary next = [&](const Var& s) { return sine(s, code); };
    const Var stopped = sx::while_loop(
        {x, 0}, [&](const Vars& s) { return s[1] < n; },
        [&](const Vars& s) {
          return Vars{next(s[0]), s[1] + 1};
        })[0];
    const auto f = sx::function({x, n}, {iterate(n, x, next), stopped, trajectory(50, x, next)(n - 1)});
    for (const int steps : {1, 4, 7, 7, 50, 21}) {
      const sx::Outputs out = f(ripples(100, steps), steps);
      for (std::size_t i = 0; i < out.count(); ++i)
        EXPECT_TRUE(matches(out[i], sines_of(ripples(100, steps), steps), kRounding))
            << steps << ", loop " << i;
    }
  }
}

TEST_P(CustomOps, AnExceptionPassesThroughAndChangesNothing) {
  const sx::Shared state = sx::shared(Doubles{1, 2}, "state"), calls = sx::shared(0, "calls");
  const Var sign = sx::scalar<double>("sign");
  int runs = 0;
  const Var next = iterate(2, sign * state, [&](const Var& s) { return watched_sine(s, runs); });
  const auto f = sx::function({sign}, {}, {.updates = {{calls, calls + 1}, {state, next}}});
  for (int good = 0; good < 4; ++good) {
    EXPECT_THROW(f(-1), std::domain_error);
    EXPECT_TRUE(matches(calls.get_value(), good));
    EXPECT_TRUE(matches(state.get_value(), sines_of(Doubles{1, 2}, 2 * good), kRounding));
    f(1);
  }
}

TEST_P(CustomOps, EitherRuleServesBothModesToTheSecondOrder) {
  DerivativeCases c;
  const Var x = c.real({4}), m = c.real({2, 3}), scale = c.input(std::vector{3})(0);
  c.add("jvp", smooth_sine(x, &CustomOp::jvp), {x});
  c.add("vjp under vmap", each_row(m, [](const Var& v) { return smooth_sine(v, &CustomOp::vjp); }), {m});
  c.add("both, in a loop", iterate(2, x, [&](const Var& s) { return totals(s, false) * x; }), {x});
  CustomOp tally = tally_op(x);
  tally.vjp = [](const Vars& in, const Vars&, const Vars& g) {
    return Vars{g[0] * in[1] * ones_like(in[0]), zeros_like(in[1])};
  };
  const Vars results = custom_op(tally, {x, scale});
  c.add("with integers and booleans", where(results[1], results[0] * x, 0), {x});
  c.check_two_orders();
}

SUITE_ON_COMPILED_BACKENDS(CustomOpCosts);

TEST_P(CustomOpCosts, AnOperationIsOneLibraryCall) {
  const Var x = sx::vector<double>("x");
  const auto f = sx::function({x}, sine(x));
  EXPECT_THAT(f.explain(counting({100})), testing::HasSubstr("library: my_sine"));
  EXPECT_EQ(measure(f, {counting({100})}).launches, 1);
  EXPECT_EQ(change_in(&sx::Counters::compilations, [&] { f(counting({777})); }), 0);
}

TEST(CustomOpErrors, NameTheOperation) {
  const Var x = sx::vector<double>("x");
  const auto run = [&](const Var& y) { return sx::function({x}, y)(Doubles{1, 2}); };
  const auto changed = [&](const std::function<void(CustomOp&)>& change) {
    CustomOp op = sine_op(x, Code::host);
    change(op);
    return custom_op(op, {x}).at(0);
  };
  EXPECT_ERROR(ValueError, run(grad(sum(sine(x)), x)), "my_sine", kThisFile);
  EXPECT_ERROR(ValueError, run(sx::jvp({sine(x)}, {x}, {x})[0]), "my_sine", kThisFile);
  EXPECT_ERROR(ValueError, run(grad(sum(totals(x, false, false)), x)), "totals");
  EXPECT_ERROR(ValueError, changed([](CustomOp& op) { op.host = {}; }), "my_sine", kThisFile);
  EXPECT_ERROR(TypeError, changed([](CustomOp& op) { op.results[0].shape = {2.5}; }), "my_sine", kThisFile);
  EXPECT_ERROR(ValueError, run(changed([&](CustomOp& op) { op.results[0].shape = {argmax(x)}; })), "my_sine");
  const CustomOp::Rule too_few = [](const Vars&, const Vars&, const Vars&) { return Vars{}; };
  EXPECT_THROW(run(grad(sum(changed([&](CustomOp& op) { op.vjp = too_few; })), x)), sx::Error);
}

}  // namespace
}  // namespace tests
