// A plugin that calls a function while the dynamic loader is locked for it, and makes one that outlives it.
#include <cstdio>
#include <vector>

#include "symx/symx.hpp"

namespace {

namespace sx = symx;

/// Scales the rows and the columns in turn, the rows last and to a sum of 13, which a transform then finds.
[[maybe_unused]] const int kPrinted = [] {
  const sx::Var x = sx::matrix<double>("x");
  sx::Var y = x;
  for (int total = 2; total <= 13; ++total) y = total * y / sum(y, total % 2, sx::keepdims);
  const sx::Array ones(std::vector<double>(200 * 200, 1), {200, 200});
  return std::printf("plugin: %g\n", sx::function({x}, max(real(fft(y))))(ones).item<double>());
}();

}  // namespace

extern "C" void make_product(sx::Function* product) {
  const sx::Var x = sx::vector<double>("x"), y = sx::vector<double>("y");
  *product = sx::function({x, y}, x * y);
}
