// Reads and sets a thread's floating-point modes.
#include "core/float_scope.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace symx {

#ifdef __x86_64__

// Vector arithmetic has a register of its own, which fegetround does not read.
unsigned FloatScope::flush_bits() {
  constexpr unsigned kSubnormalsAreZero = 0x40;
  return _mm_getcsr() & (_MM_FLUSH_ZERO_MASK | kSubnormalsAreZero);
}

FloatScope::FloatScope(unsigned flush) {
  const unsigned wanted = _MM_MASK_MASK | _MM_ROUND_NEAREST | flush;
  if ((_mm_getcsr() & ~_MM_EXCEPT_MASK) == wanted) return;
  std::feholdexcept(&outer_.emplace());
  std::fesetround(FE_TONEAREST);
  _mm_setcsr(wanted);
}

#else

unsigned FloatScope::flush_bits() { return 0; }

FloatScope::FloatScope(unsigned /*flush*/) {
  if (std::fegetround() == FE_TONEAREST && fegetexcept() <= 0) return;
  std::feholdexcept(&outer_.emplace());
  std::fesetround(FE_TONEAREST);
}

#endif

}  // namespace symx
