// The ensemble of Lorenz systems that `workloads` times and `loops` differentiates.
#include "lorenz.hpp"

namespace bench {

using symx::Var, symx::Vars;

Vars lorenz(const Vars& v) {
  const double h = 0.001;
  const auto f = [&](const Vars& s) {
    return Vars{10 * (s[1] - s[0]), s[0] * (v[3] - s[2]) - s[1], s[0] * s[1] - 8. / 3 * s[2]};
  };
  const auto along = [](const Vars& s, double t, const Vars& k) {
    return Vars{s[0] + t * k[0], s[1] + t * k[1], s[2] + t * k[2]};
  };
  return symx::repeat(1000, {v[0], v[1], v[2]}, [&](const Vars& s, const Var&) {
    const Vars a = f(s), b = f(along(s, 0.5 * h, a)), c = f(along(s, 0.5 * h, b)), d = f(along(s, h, c));
    Vars k;
    for (int i = 0; i < 3; ++i) k.push_back(a[i] + 2 * b[i] + 2 * c[i] + d[i]);
    return along(s, h / 6, k);
  });
}

Arrays lorenz_inputs(bool big) {
  const symx::Shape systems{big ? 1 << 16 : 1 << 12};
  Arrays arrays = units<double>({systems, systems, systems});
  arrays.push_back(uniform<double>(4, 0, 28, systems));
  return arrays;
}

}  // namespace bench
