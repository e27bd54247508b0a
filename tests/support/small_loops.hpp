// Short spellings of loops and maps over one value, and a few loops whose results are known.
#pragma once

#include <functional>
#include <vector>

#include "support/arrays.hpp"

namespace tests {

using sx::Step;
using sx::Vars;
using Unary = std::function<Var(const Var&)>;

inline constexpr Tolerance kRounding{.relative = 1e-12, .absolute = 1e-12};

/// `element(0)`, `element(1)`, and so on.
template <class Element>
auto list_of(int count, const Element& element) {
  std::vector<decltype(element(0))> values(count);
  for (int i = 0; i < count; ++i) values[i] = element(i);
  return values;
}

inline Var iterate(const Var& steps, const Var& start, const Unary& next) {
  return sx::repeat(steps, {start}, [&](const Vars& s, const Var&) { return Vars{next(s[0])}; })[0];
}

inline Var iterate_while(const Var& start, const Unary& condition, const Unary& next) {
  return sx::while_loop(
      {start}, [&](const Vars& s) { return condition(s[0]); },
      [&](const Vars& s) { return Vars{next(s[0])}; })[0];
}

/// The state after each step.
inline Var trajectory(const Var& steps, const Var& start, const Unary& next) {
  const auto body = [&](const Vars& s, const Var&) {
    const Var state = next(s[0]);
    return Step{{state}, {state}};
  };
  return sx::scan_n(steps, {start}, body).outputs[0];
}

inline Var each_row(const Var& x, const Unary& body) {
  return sx::vmap([&](const Vars& v) { return Vars{body(v[0])}; }, {x})[0];
}

inline Var each_element(const Var& x, const Unary& body) {
  return sx::vectorize([&](const Vars& v) { return Vars{body(v[0])}; }, {x})[0];
}

inline Var power(const Var& base, const Var& exponent) {
  return iterate(exponent, ones_like(base), [&](const Var& s) { return s * base; });
}

/// Of a positive scalar.
inline Var newton_root(const Var& v) {
  return iterate_while(
      v, [&](const Var& s) { return abs(s * s - v) > 1e-14 * v; },
      [&](const Var& s) { return 0.5 * (s + v / s); });
}

/// The polynomial at `x`, with the highest coefficient first, and its partial results.
inline Step horner(const Var& coefficients, const Var& x, sx::Direction direction = sx::Direction::forward) {
  const auto body = [&](const Vars& s, const Vars& item) {
    const Var next = s[0] * x + item[0];
    return Step{{next}, {next}};
  };
  return sx::scan({zeros_like(x)}, {coefficients}, body, direction);
}

/// How many steps take an integer scalar to 1. From 0 it never ends.
inline Var collatz_length(const Var& start) {
  const auto next = [](const Vars& s) {
    return Vars{where(s[0] % 2 == 0, floor_divide(s[0], 2), 3 * s[0] + 1), s[1] + 1};
  };
  const auto unfinished = [](const Vars& s) { return s[0] != 1; };
  return sx::while_loop({start, 0}, unfinished, next)[1];
}

inline std::int64_t plain_collatz_length(std::int64_t value) {
  std::int64_t length = 0;
  for (; value != 1; ++length) value = value % 2 == 0 ? value / 2 : 3 * value + 1;
  return length;
}

/// One step of the heat equation on a ring, which mixes neighbours.
inline Var diffuse(const Var& u) { return 0.5 * u + 0.25 * (roll(u, 1, 0) + roll(u, -1, 0)); }

inline Doubles plain_diffuse(Doubles u, int steps) {
  const int n = static_cast<int>(u.size());
  for (int step = 0; step < steps; ++step)
    u = list_of(n, [&](int i) { return 0.5 * u[i] + 0.25 * (u[(i + n - 1) % n] + u[(i + 1) % n]); });
  return u;
}

/// Between -1 and 1, with no two neighbours alike.
inline Doubles ripples(int count, int phase = 0) {
  return list_of(count, [&](int i) { return ((i + phase) * 37 % 129 - 64) / 64.0; });
}

}  // namespace tests
