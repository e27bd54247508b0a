// Keys, blocks and formulas, in the order that docs/random.md gives them.
#include "support/draw_bits.hpp"

#include <Random123/philox.h>

#include <boost/multiprecision/cpp_int.hpp>
#include <cmath>
#include <numbers>

namespace tests {
namespace {

struct Bits {
  std::uint64_t low;
  std::uint64_t high;
};

Bits philox(std::uint64_t a, std::uint64_t b, std::uint64_t key) {
  const auto word = [](std::uint64_t number, int half) {
    return static_cast<std::uint32_t>(number >> (32 * half));
  };
  const r123::Philox4x32::ctr_type words = r123::Philox4x32_R<10>()(
      {{word(a, 0), word(a, 1), word(b, 0), word(b, 1)}}, {{word(key, 0), word(key, 1)}});
  return {words[0] | std::uint64_t{words[1]} << 32, words[2] | std::uint64_t{words[3]} << 32};
}

std::uint64_t key_of(const DrawSite& site) {
  std::uint64_t key = philox(site.calls, 0, site.seed).low + site.number;
  for (std::size_t level = 0; level + 1 < site.open.size(); ++level)
    key = philox(site.open[level], std::uint64_t{1} << 63, key).low;
  return key;
}

std::uint64_t innermost(const DrawSite& site) { return site.open.empty() ? 0 : site.open.back(); }

long double fraction(std::uint64_t word, DType dtype) {
  const int bits = dtype == DType::float32 ? 23 : 52;
  return std::ldexp(static_cast<long double>(word >> (64 - bits)), -bits);
}

/// Reduced exactly, so that it keeps its relative accuracy next to its zeros.
long double cosine_of_turns(long double turns) {
  const long double from_zero = turns < 0.5L ? 0.25L - turns : turns - 0.75L;
  return std::sin(2 * std::numbers::pi_v<long double> * from_zero);
}

}  // namespace

std::uint64_t seed_of_part(std::uint64_t seed, std::uint64_t part) { return philox(part, 1, seed).low; }

long double uniform_at(const DrawSite& site, std::int64_t element, DType dtype) {
  return fraction(philox(element, innermost(site), key_of(site)).low, dtype);
}

long double normal_at(const DrawSite& site, std::int64_t element, DType dtype) {
  const std::uint64_t step = innermost(site);
  const Bits bits = philox(element, step / 2, key_of(site));
  const long double radius = std::sqrt(-2 * std::log(1 - fraction(bits.low, dtype)));
  return radius * cosine_of_turns(fraction(bits.high - ((step % 2) << 62), dtype));
}

long double exponential_at(const DrawSite& site, std::int64_t element, DType dtype) {
  return -std::log(1 - uniform_at(site, element, dtype));
}

std::int64_t integer_at(const DrawSite& site, std::int64_t element, std::int64_t low, std::int64_t high) {
  using Wide = boost::multiprecision::int256_t;
  const Bits bits = philox(element, innermost(site), key_of(site));
  const Wide offset = (Wide(high) - low) * ((Wide(bits.high) << 64) + bits.low) >> 128;
  return (offset + low).convert_to<std::int64_t>();
}

}  // namespace tests
