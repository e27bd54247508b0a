// Shields a call from the floating-point modes of the host program.
#pragma once

#include <cfenv>
#include <optional>

namespace symx {

/// While one lives, this thread rounds to the nearest, as the elementary functions need, and has no traps,
/// which idle lanes would spring.
class FloatScope {
 public:
  /// Whether this thread takes subnormal numbers for zero. A program may choose that for speed.
  static unsigned flush_bits();

  explicit FloatScope(unsigned flush = flush_bits());
  FloatScope(const FloatScope&) = delete;
  FloatScope& operator=(const FloatScope&) = delete;
  ~FloatScope() {
    if (outer_) std::fesetenv(&*outer_);
  }

 private:
  std::optional<std::fenv_t> outer_;  // only if it differs, since a change takes longer than a small kernel
};

}  // namespace symx
