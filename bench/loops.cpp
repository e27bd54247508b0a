// Measures what loops cost: their gradients, scalar loops, steps that mix elements, and replayed plans.
#include <symx/symx.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numbers>
#include <stdexcept>
#include <string>

#include "harness.hpp"
#include "lorenz.hpp"
#include "stencil.hpp"

namespace sx = symx;
using bench::Arrays, bench::Cost, bench::laplacian;
using sx::all, sx::Array, sx::newaxis, sx::Var, sx::Vars;
using Doubles = std::vector<double>;

namespace {

/// The tolerance is relative to the largest element expected.
void check(const std::string& name, const Array& result, const Array& expected, double tolerance) {
  const Doubles ours = result.to_vector<double>(), theirs = expected.to_vector<double>();
  double scale = 0;
  for (const double value : theirs) scale = std::max(scale, std::abs(value));
  const auto close = [&](double a, double b) { return std::abs(a - b) <= tolerance * scale; };
  if (!std::ranges::equal(ours, theirs, close)) throw std::runtime_error(name + ": the result is wrong");
}

Cost cost_of(const sx::Function& f, const Arrays& on_host) {
  const Arrays arguments = bench::to_device(on_host);
  f.call(arguments);
  return bench::warm_cost([&] { f.call(arguments); });
}

void print(const std::string& name, double value, const char* unit, std::int64_t launches) {
  std::printf("%-46s%10.3f %s  (launches: %lld)\n", name.c_str(), value, unit,
              static_cast<long long>(launches));
}

void print_per_step(const std::string& name, int steps, const Cost& cost) {
  print(name + ", one of " + std::to_string(steps) + " steps", cost.seconds / steps * 1e6, "us",
        cost.launches);
}

std::string on_grid(const std::string& name, std::int64_t side) {
  return name + " on " + std::to_string(side) + "^2";
}

void report_lorenz_gradient(bool big) {
  const Arrays v = bench::lorenz_inputs(big);
  const Vars inputs = bench::inputs_like(v), last = bench::lorenz(inputs);
  const sx::Function forward = sx::function(inputs, last);
  const sx::Function gradient = sx::function(inputs, grad(sum(last[0]), inputs[3]));

  // The systems are independent, so one pair of runs gives a central difference for each.
  constexpr double kStep = 1e-6;
  const auto x_with_rho_moved = [&](double shift) {
    return sx::constant(forward(v[0], v[1], v[2], eval(sx::constant(v[3]) + shift))[0]);
  };
  check("lorenz, gradient", gradient.call(v),
        eval((x_with_rho_moved(kStep) - x_with_rho_moved(-kStep)) / (2 * kStep)), 1e-6);

  const Cost there = cost_of(forward, v), back = cost_of(gradient, v);
  print("lorenz, forward", there.seconds * 1e3, "ms", there.launches);
  print("lorenz, gradient with respect to rho", back.seconds * 1e3, "ms", back.launches);
  std::printf("%-46s%10.2f\n", "gradient / forward", back.seconds / there.seconds);
}

/// Both take a count.
template <class Result>
void report_scalar_loop(const std::string& name, Var (*symbolic)(const Var&), Result (*plain)(std::int64_t),
                        std::int64_t count) {
  const Var n = sx::scalar<std::int64_t>("n");
  const sx::Function f = sx::function({n}, symbolic(n));
  check(name, f(count), plain(count), 1e-12);

  // The compiler cannot see through this pointer, so it can neither drop a call nor merge two.
  Result (*const volatile opaque)(std::int64_t) = plain;
  const Cost ours = cost_of(f, {Array(count)}), theirs = bench::warm_cost([&] { opaque(count); });
  print(name, ours.seconds * 1e3, "ms", ours.launches);
  std::printf("%-46s%10.2f\n", (name + " / plain C++").c_str(), ours.seconds / theirs.seconds);
}

// At this rate the map settles into a cycle of four values, so rounding does not change the outcome.
constexpr double kLogisticRate = 3.5;

Var logistic_map(const Var& steps) {
  return sx::repeat(steps, {0.2},
                    [](const Vars& s, const Var&) { return Vars{kLogisticRate * s[0] * (1 - s[0])}; })[0];
}

double plain_logistic_map(std::int64_t steps) {
  double x = 0.2;
  for (std::int64_t i = 0; i < steps; ++i) x = kLogisticRate * x * (1 - x);
  return x;
}

/// The steps that Collatz's sequences take to reach 1, summed over the starts from 1 to `starts`.
Var collatz(const Var& starts) {
  const auto unfinished = [](const Vars& s) { return s[0] != 1; };
  const auto next = [](const Vars& s) {
    return Vars{ifelse(s[0] % 2 == 0, floor_divide(s[0], 2), 3 * s[0] + 1), s[1] + 1};
  };
  return sx::repeat(starts, {0}, [&](const Vars& total, const Var& i) {
    return Vars{sx::while_loop({i + 1, total[0]}, unfinished, next)[1]};
  })[0];
}

std::int64_t plain_collatz(std::int64_t starts) {
  std::int64_t total = 0;
  for (std::int64_t i = 0; i < starts; ++i) {
    for (std::int64_t n = i + 1; n != 1; n = n % 2 == 0 ? n / 2 : 3 * n + 1) ++total;
  }
  return total;
}

void report_heat(std::int64_t side) {
  constexpr int kSteps = 200;
  constexpr double kRate = 0.2;
  const Var u = sx::matrix<float>("u");
  const sx::Function f = sx::function({u}, sx::repeat(kSteps, {u}, [&](const Vars& s, const Var&) {
                                        return Vars{s[0] + kRate * laplacian(s[0])};
                                      }));

  // A wave that is zero beyond the edges keeps its shape, and each step shrinks it by a known factor.
  const std::int64_t half_periods = side / 32;
  const double angle = std::numbers::pi * half_periods / (side + 1);
  const double factor = 1 - 8 * kRate * std::pow(std::sin(angle / 2), 2);
  const Var line = sin(angle * sx::arange(1, side + 1)), wave = line * line(all, newaxis);
  const Array first = eval(cast(wave, sx::DType::float32));
  check(on_grid("heat", side), f(first), eval(sx::constant(first) * std::pow(factor, kSteps)), 1e-4);
  print_per_step(on_grid("heat", side), kSteps, cost_of(f, {first}));
}

/// Solves -laplacian(x) = b, and returns x and the number of steps.
Vars conjugate_gradients(const Var& b) {
  const Var bb = sum(b * b);
  const auto unfinished = [&](const Vars& s) { return s[3] > 1e-12 * bb; };
  const Vars last = sx::while_loop({zeros_like(b), b, b, bb, 0}, unfinished, [](const Vars& s) {
    const Var &x = s[0], &p = s[2], &rr = s[3];
    const Var ap = -laplacian(p);
    const Var alpha = rr / sum(p * ap);
    const Var r = s[1] - alpha * ap;
    const Var rr_next = sum(r * r);
    return Vars{x + alpha * p, r, r + rr_next / rr * p, rr_next, s[4] + 1};
  });
  return {last[0], last[4]};
}

void report_conjugate_gradients(std::int64_t side) {
  const std::string name = on_grid("cg while_loop", side);
  const Arrays b{bench::uniform<double>(1, -1, 1, {side, side})};
  const Vars inputs = bench::inputs_like(b);
  const sx::Function f = sx::function(inputs, conjugate_gradients(inputs[0]));
  const sx::Outputs solved = f.call(b);
  check(name, eval(-laplacian(sx::constant(solved[0]))), b[0], 1e-4);
  print_per_step(name, solved[1].item<int>(), cost_of(f, b));
}

/// Scales the rows and the columns in turn to sum to 1. Each turn needs all of the last, so none can fuse.
void report_small_kernels() {
  constexpr int kTurns = 10, kSide = 32;
  const Array first = bench::uniform<double>(1, 0, 1, {kSide, kSide});
  const Var x = sx::matrix<double>("x");
  Var scaled = x;
  Doubles expected = first.to_vector<double>();
  for (int turn = 0; turn < kTurns; ++turn) {
    const int axis = turn % 2;
    scaled /= sum(scaled, axis, sx::keepdims);

    const auto line_of = [&](int element) { return axis == 0 ? element % kSide : element / kSide; };
    Doubles sums(kSide);
    for (int i = 0; i < kSide * kSide; ++i) sums[line_of(i)] += expected[i];
    for (int i = 0; i < kSide * kSide; ++i) expected[i] /= sums[line_of(i)];
  }
  const sx::Function f = sx::function({x}, scaled);
  check("small kernels", f(first), expected, 1e-12);
  const Cost cost = cost_of(f, {first});
  print("warm call of a plan of small kernels", cost.seconds * 1e6, "us", cost.launches);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
    std::fputs("usage: loops [cpu|gpu]\nThe default is the device that SYMX_FLAGS names.\n", stderr);
    return 2;
  }
  const sx::Flags flags(argc == 2 ? std::string("device=") + argv[1] : "");
  const bool on_gpu = sx::current_device().is_gpu();
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::printf("loops on %s\n", to_string(sx::current_device()).c_str());

  report_lorenz_gradient(on_gpu);
  if (!on_gpu) {
    report_scalar_loop("logistic map", logistic_map, plain_logistic_map, 5'000'000);
    report_scalar_loop("Collatz", collatz, plain_collatz, 50'000);
  }
  for (const int side : {64, on_gpu ? 4096 : 1024}) report_heat(side);
  for (const int side : {64, on_gpu ? 1024 : 256}) report_conjugate_gradients(side);
  report_small_kernels();
} catch (const std::exception& error) {
  std::fprintf(stderr, "loops: %s\n", error.what());
  return 1;
}
