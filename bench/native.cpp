// Times symx on the CPU against what a C++ user would otherwise write: plain loops, and Eigen, both under
// OpenMP. The three take turns, and all write into memory that is there already.
#include <Eigen/Core>
#include <algorithm>
#include <cstdio>
#include <stdexcept>

#include "workload.hpp"

namespace sx = symx;
using bench::Arrays;

namespace {

using Index = std::int64_t;
using Line = Eigen::Map<Eigen::ArrayXf>;
using Grid = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Program = void (*)(const Arrays& inputs, float* result);

constexpr int kHeatSteps = 200;

void axpy_loops(const Arrays& in, float* out) {
  const float a = *in[0].data<float>(), *x = in[1].data<float>(), *y = in[2].data<float>();
  const Index n = in[1].size();
#pragma omp parallel for
  for (Index i = 0; i < n; ++i) out[i] = a * x[i] + y[i];
}

void axpy_eigen(const Arrays& in, float* out) {
  constexpr Index kPiece = 1 << 16;
  const float a = *in[0].data<float>();
  const Index n = in[1].size();
#pragma omp parallel for
  for (Index i = 0; i < n; i += kPiece) {
    const Index count = std::min(kPiece, n - i);
    Line(out + i, count) = a * Line(in[1].data<float>() + i, count) + Line(in[2].data<float>() + i, count);
  }
}

void softmax_loops(const Arrays& in, float* out) {
  const Index rows = in[0].shape()[0], n = in[0].shape()[1];
#pragma omp parallel for
  for (Index i = 0; i < rows; ++i) {
    const float* const x = in[0].data<float>() + i * n;
    float* const y = out + i * n;
    const float most = *std::max_element(x, x + n);
    float total = 0;
    for (Index j = 0; j < n; ++j) total += y[j] = std::exp(x[j] - most);
    for (Index j = 0; j < n; ++j) y[j] /= total;
  }
}

void softmax_eigen(const Arrays& in, float* out) {
  const Index rows = in[0].shape()[0], n = in[0].shape()[1];
#pragma omp parallel for
  for (Index i = 0; i < rows; ++i) {
    const Line x(in[0].data<float>() + i * n, n);
    Line y(out + i * n, n);
    y = (x - x.maxCoeff()).exp();
    y /= y.sum();
  }
}

/// `step_row(u, v, i, n)` fills the inside of a row of v from u. Both have a border of zeros.
template <class F>
void heat(const Arrays& in, float* out, F step_row) {
  const Index n = in[0].shape()[0];
  static Grid u, v;
  u.setZero(n + 2, n + 2);
  v.setZero(n + 2, n + 2);
  u.block(1, 1, n, n) = Eigen::Map<Grid>(in[0].data<float>(), n, n);
  for (int step = 0; step < kHeatSteps; ++step, u.swap(v)) {
#pragma omp parallel for
    for (Index i = 1; i <= n; ++i) step_row(u, v, i, n);
  }
  Eigen::Map<Grid>(out, n, n) = u.block(1, 1, n, n);
}

void heat_loops(const Arrays& in, float* out) {
  heat(in, out, [](const Grid& u, Grid& v, Index i, Index n) {
    const float *above = &u(i - 1, 0), *row = &u(i, 0), *below = &u(i + 1, 0);
    float* const next = &v(i, 0);
    for (Index j = 1; j <= n; ++j)
      next[j] = row[j] + 0.2F * (above[j] + below[j] + row[j - 1] + row[j + 1] - 4 * row[j]);
  });
}

void heat_eigen(const Arrays& in, float* out) {
  heat(in, out, [](const Grid& u, Grid& v, Index i, Index n) {
    const auto at = [&](Index down, Index across) { return u.row(i + down).segment(1 + across, n); };
    v.row(i).segment(1, n) = at(0, 0) + 0.2F * (at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1) - 4 * at(0, 0));
  });
}

void nbody_loops(const Arrays& in, float* out) {
  const float *p = in[0].data<float>(), *mass = in[1].data<float>();
  const Index n = in[1].size();
#pragma omp parallel for
  for (Index i = 0; i < n; ++i) {
    float ax = 0, ay = 0, az = 0;
#pragma omp simd reduction(+ : ax, ay, az)
    for (Index j = 0; j < n; ++j) {
      const float dx = p[3 * j] - p[3 * i], dy = p[3 * j + 1] - p[3 * i + 1],
                  dz = p[3 * j + 2] - p[3 * i + 2];
      const float inverse = 1 / std::sqrt(dx * dx + dy * dy + dz * dz + 0.01F);
      const float pull = mass[j] * inverse * inverse * inverse;
      ax += dx * pull;
      ay += dy * pull;
      az += dz * pull;
    }
    std::ranges::copy(std::array{ax, ay, az}, out + 3 * i);
  }
}

void nbody_eigen(const Arrays& in, float* out) {
  const Index n = in[1].size();
  const Eigen::ArrayX3f p = Eigen::Map<Grid>(in[0].data<float>(), n, 3);
  const Line mass(in[1].data<float>(), n);
#pragma omp parallel
  {
    Eigen::ArrayXf pull(n);
#pragma omp for
    for (Index i = 0; i < n; ++i) {
      const auto d = [&](Index axis) { return p.col(axis) - p(i, axis); };
      pull = mass * (d(0).square() + d(1).square() + d(2).square() + 0.01F).rsqrt().cube();
      for (Index axis = 0; axis < 3; ++axis) out[3 * i + axis] = (d(axis) * pull).sum();
    }
  }
}

void check(const std::string& name, const std::vector<float>& got, const std::vector<float>& wanted) {
  const Eigen::Map<const Eigen::ArrayXf> a(got.data(), std::ssize(got)), b(wanted.data(), std::ssize(wanted));
  if (!((a - b).abs() <= 1e-4F * b.abs().maxCoeff()).all())
    throw std::runtime_error("the results of " + name + " differ");
}

void race(const std::string& name, Program loops, Program eigen) {
  constexpr int kRounds = 15;
  const std::vector<bench::Workload> all = bench::suite(false);
  const bench::Workload& workload = *std::ranges::find(all, name, &bench::Workload::name);
  const Arrays in = workload.inputs();
  const sx::Vars inputs = bench::inputs_like(in);
  const sx::Function f = sx::function(inputs, std::get<bench::Body>(workload.program)(inputs));
  const std::vector<float> wanted = f.call(in).to_vector<float>();
  std::vector<float> out(wanted.size());
  const auto by_symx = [&] {
    in.size() == 1   ? f.into({out}, in[0])
    : in.size() == 2 ? f.into({out}, in[0], in[1])
                     : f.into({out}, in[0], in[1], in[2]);
  };
  const std::array<std::function<void()>, 3> contenders{by_symx, [&] { loops(in, out.data()); },
                                                        [&] { eigen(in, out.data()); }};
  for (const auto& contender : contenders) {
    std::ranges::fill(out, 0);
    contender();
    check(name, out, wanted);
  }
  std::array<std::vector<double>, 3> times;
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t k = 0; k < contenders.size(); ++k)
      times[k].push_back(bench::mean_seconds(3, contenders[k], [] {}));
  }
  const double own = bench::median(times[0]);
  std::printf("%-12s%12.3f%12.2f%12.2f\n", name.c_str(), own * 1e3, bench::median(times[1]) / own,
              bench::median(times[2]) / own);
}

}  // namespace

int main() try {
  const sx::Flags on_cpu("device=cpu");
  std::printf("%-12s%12s%12s%12s\n", "native C++", "symx, ms", "loops/symx", "Eigen/symx");
  race("axpy", axpy_loops, axpy_eigen);
  race("softmax", softmax_loops, softmax_eigen);
  race("heat", heat_loops, heat_eigen);
  race("nbody", nbody_loops, nbody_eigen);
} catch (const std::exception& error) {
  std::fprintf(stderr, "native: %s\n", error.what());
  return 1;
}
