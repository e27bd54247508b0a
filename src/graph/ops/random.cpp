// Random draws, as plain functions over Philox. docs/random.md fixes their bits, and programs rely on them.
#include "graph/ops/random.hpp"

#include <atomic>
#include <cmath>
#include <numeric>

#include "core/array.hpp"
#include "graph/ir/draw_reference.hpp"
#include "graph/ops/build.hpp"
#include "graph/ops/open_body.hpp"
#include "symx/control.hpp"
#include "symx/derivatives.hpp"
#include "symx/ops/elementwise.hpp"
#include "symx/ops/search.hpp"
#include "symx/random.hpp"

namespace symx {

struct detail::StreamState {
  explicit StreamState(std::uint64_t seed) : key(make_stream_key({seed, 0})) {}

  Var key;
  std::vector<std::uint64_t> parts;  // that it was split off as, the first first
  std::atomic<std::uint64_t> draws = 0;
};

namespace {

Var word(std::uint64_t value) { return literal(Scalar(value)); }
Var as_word(const Var& index) { return cast(index, DType::uint64); }

void put_key(SharedCell& cell) noexcept {
  Scalar(draws::philox<false, std::uint64_t>(cell.stream->calls, 0, cell.stream->seed))
      .store(view_of(cell.value).data);
}

std::uint64_t seed_of_part(std::uint64_t seed, std::uint64_t part) {
  return draws::philox<false, std::uint64_t>(part, 1, seed);
}

/// Philox's arguments for each element of one draw.
struct Counter {
  Var element;
  Var index;
  Var key;

  Counter at(const Var& other_index) const { return {element, other_index, key}; }
  /// With the index moved into the key, which frees it for another.
  Counter nested(const Var& inner_index) const {
    return {element, inner_index, Counter{index, word(std::uint64_t{1} << 63), key}.low()};
  }
  Var low() const { return make_map(Op::philox_low, {element, index, key}); }
  Var high() const { return make_map(Op::philox_high, {element, index, key}); }
};

Counter next_draw(detail::StreamState& stream, const Vars& shape) {
  const Vars extents = extents_of(make_broadcast(integer(0), shape));
  Var element = integer(0);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Var position =
        place_axes(iota(extents[axis]), static_cast<int>(axis), static_cast<int>(shape.size()));
    element = axis == 0 ? position : element * extents[axis] + position;
  }
  Counter counter{as_word(element), word(0),
                  stream.key + word(OpenBody::in_rehearsal() ? 0 : stream.draws++)};
  const Vars indices = OpenBody::indices();
  for (std::size_t i = 0; i < indices.size(); ++i)
    counter = i == 0 ? counter.at(as_word(indices[i])) : counter.nested(as_word(indices[i]));
  return counter;
}

DType floating_dtype(std::optional<DType> wanted) {
  const DType dtype = or_float_x(wanted);
  if (!is_floating(dtype)) reject<TypeError>("it draws float32 or float64, not {}.", to_string(dtype));
  return dtype;
}

Var fraction(const Var& bits, DType dtype) {
  return make_map(Op::fraction, {dtype == DType::float64 ? bits : cast(bits >> 32, DType::uint32)});
}

/// Of a number in (0, 1].
Var log_of_uniform(const Var& bits, DType dtype) {
  return make_map(Op::draw_log, {1 - fraction(bits, dtype)});
}

Var gaussian(const Counter& counter, DType dtype) {
  const Counter pair = counter.at(counter.index >> 1);
  const Var turn = fraction(pair.high() - ((counter.index & 1) << 62), dtype);
  return sqrt(-2 * log_of_uniform(pair.low(), dtype)) * make_map(Op::draw_cos, {turn});
}

/// The upper half of a product of 128 bits.
Var high_product(const Var& a, const Var& b) {
  const auto lower = [](const Var& x) { return x & 0xFFFFFFFFU; };
  const Var middle = (a >> 32) * lower(b) + (lower(a) * lower(b) >> 32);
  return (a >> 32) * (b >> 32) + (middle >> 32) + ((lower(a) * (b >> 32) + lower(middle)) >> 32);
}

/// Marsaglia and Tsang's method, for one element and a finite alpha of 1 or more.
Var gamma_by_rejection(const Counter& counter, const Var& alpha) {
  const Var d = alpha - 1.0 / 3;
  const Var c = rsqrt(9 * d);
  const auto is_rejected = [](const Vars& s) { return s[0] < 0; };
  const auto attempt = [&](const Vars& s) {
    const Var z = gaussian(counter.at(s[1] << 1), DType::float64);
    const Var root = 1 + c * z;
    const Var v = root * root * root;
    const Var log_u = log_of_uniform(counter.at(s[1] + 1).low(), DType::float64);
    return Vars{where((root > 0) & (log_u < 0.5 * z * z + d * (1 - v + 3 * log(root))), d * v, -1), s[1] + 2};
  };
  return while_loop({cast(-1, DType::float64), word(1)}, is_rejected, attempt)[0];
}

Var checked_parameter(const Var& parameter, const char* what) {
  if (is_complex(parameter.dtype())) reject<TypeError>("the {} {} is complex.", what, describe(parameter));
  return cast(parameter, DType::float64);
}

}  // namespace

void advance_stream(SharedCell& cell) noexcept {
  ++cell.stream->calls;
  put_key(cell);
}

Var make_stream_key(SharedCell::Stream state) {
  const auto cell = std::make_shared<SharedCell>();
  cell->value = allocate(DType::uint64, {});
  cell->stream = state;
  put_key(*cell);
  return make_node(SharedValue{cell, DType::uint64, 0, true}).named("random_key");
}

RandomStream::RandomStream(std::uint64_t seed) : state_(std::make_shared<detail::StreamState>(seed)) {}

void RandomStream::seed(std::uint64_t seed) const {
  SharedCell& cell = *node_of(state_->key).as<SharedValue>()->cell;
  const ForkDelay delay;
  const std::lock_guard lock(cell.mutex);
  cell.stream = {std::accumulate(state_->parts.begin(), state_->parts.end(), seed, seed_of_part), 0};
  put_key(cell);
}

RandomStream RandomStream::split(std::uint64_t part) const {
  SharedCell& cell = *node_of(state_->key).as<SharedValue>()->cell;
  const ForkDelay delay;
  const std::lock_guard lock(cell.mutex);
  RandomStream stream(seed_of_part(cell.stream->seed, part));
  stream.state_->parts = state_->parts;
  stream.state_->parts.push_back(part);
  return stream;
}

Var RandomStream::uniform(const Vars& shape, std::optional<DType> dtype, Location location) const {
  const OriginScope scope("uniform", location);
  const DType type = floating_dtype(dtype);
  return fraction(next_draw(*state_, shape).low(), type);
}

Var RandomStream::normal(const Vars& shape, std::optional<DType> dtype, Location location) const {
  const OriginScope scope("normal", location);
  const DType type = floating_dtype(dtype);
  return gaussian(next_draw(*state_, shape), type);
}

Var RandomStream::exponential(const Vars& shape, std::optional<DType> dtype, Location location) const {
  const OriginScope scope("exponential", location);
  const DType type = floating_dtype(dtype);
  return abs(log_of_uniform(next_draw(*state_, shape).low(), type));
}

Var RandomStream::gamma(In alpha, const Vars& shape, std::optional<DType> dtype) const {
  const OriginScope scope("gamma", alpha);
  const DType type = floating_dtype(dtype);
  const Var given = make_broadcast(checked_parameter(alpha.var(), "shape parameter"), shape);
  const Counter counter = next_draw(*state_, shape).nested(word(0));
  // Below 1, a draw for alpha + 1 is scaled down.
  const Var a = stop_gradient(given);
  const Var raised = where((a >= 1) & isfinite(a), a, where((a > 0) & (a < 1), a + 1, 1));
  const auto draw_one = [&](const Vars& v) {
    return Vars{gamma_by_rejection({v[0], counter.index, counter.key}, v[1])};
  };
  const Var drawn = vectorize(draw_one, {counter.element, raised})[0];
  const Var scaled = where(a < 1, drawn * exp(log_of_uniform(counter.low(), DType::float64) / a), drawn);
  const Var value = where(a < 0, NAN, where((a > 0) & isfinite(a), scaled, a));

  // The derivative of the steps above is not that of the distribution.
  const Require refusal{failure_at<ValueError>(
      OriginScope::current(), "a draw has no derivative with respect to alpha. Use stop_gradient.")};
  const auto refuse = [&](const Var& /*result*/, const Vars& tangents) {
    return make_node(refusal, {tangents[0], stop_gradient(literal(Scalar(false)))});
  };
  return cast(custom_jvp(value, {given}, refuse), type);
}

Var RandomStream::integers(In low, In high, const Vars& shape) const {
  const OriginScope scope("integers", low);
  for (const Var& bound : {low.var(), high.var()}) {
    if (!is_integer(bound.dtype()))
      reject<TypeError>("the bound {} is {}, not an integer.", describe(bound), to_string(bound.dtype()));
  }
  const Var first = as_int64(low.var());
  const Var end = as_int64(high.var());
  const Require check{failure_at<ValueError>(OriginScope::current(), "low must be less than high.")};
  if (literal_value(first) != nullptr && literal_value(end) != nullptr &&
      literal_value(first)->as<std::int64_t>() >= literal_value(end)->as<std::int64_t>())
    check.failure.raise();
  const Var range = make_broadcast(make_node(check, {as_word(end) - as_word(first), first < end}), shape);
  const Counter counter = next_draw(*state_, shape);
  const Var high_bits = counter.high();
  const Var lower = high_bits * range;
  const Var carry = as_word(lower + high_product(counter.low(), range) < lower);
  return first + cast(high_product(high_bits, range) + carry, DType::int64);
}

Var RandomStream::permutation(In count) const {
  const OriginScope scope("permutation", count);
  return argsort(next_draw(*state_, {count.var()}).low());
}

Var RandomStream::bernoulli(In probability, const Vars& shape) const {
  const OriginScope scope("bernoulli", probability);
  const Var chance = make_broadcast(checked_parameter(probability.var(), "probability"), shape);
  return fraction(next_draw(*state_, shape).low(), DType::float64) < chance;
}

}  // namespace symx
