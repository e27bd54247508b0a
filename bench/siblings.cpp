// The programs of siblings.py for symx: one for each schedule, at sizes that no tile or vector divides.
#include "stencil.hpp"
#include "workload.hpp"

namespace bench {
namespace {

namespace sx = symx;
using sx::all, sx::newaxis, sx::Shape, sx::Var, sx::Vars;

Var six_neighbours(const Var& u) {
  const Var p = pad(u, 1);
  return p(kBefore, kMiddle, kMiddle) + p(kAfter, kMiddle, kMiddle) + p(kMiddle, kBefore, kMiddle) +
         p(kMiddle, kAfter, kMiddle) + p(kMiddle, kMiddle, kBefore) + p(kMiddle, kMiddle, kAfter);
}

Vars wave3d(const Vars& v) {
  return sx::repeat(50, v, [](const Vars& s, const Var&) {
    const Var &u = s[0], &previous = s[1];
    return Vars{2 * u - previous + 0.25 * (six_neighbours(u) - 6 * u), u};
  });
}

Vars poisson3d(const Vars& v) {
  const auto sweep = [&](const Vars& s, const Var&) { return Vars{(six_neighbours(s[0]) - v[1]) / 6}; };
  return sx::repeat(50, {v[0]}, sweep);
}

Vars allen_cahn(const Vars& v) {
  return sx::repeat(50, {v[0]}, [&](const Vars& s, const Var&) {
    const Var &u = s[0], &roughness = v[1];
    Var around = -6 * u;
    for (int axis = 0; axis < 3; ++axis) around = around + (roll(u, 1, axis) + roll(u, -1, axis));
    return Vars{u + 0.05 * (1 + roughness) * (around + u - u * u * u)};
  });
}

Vars density(const Vars& v) {
  const double bandwidth = 0.1;
  const Var d = v[0](all, newaxis, all) - v[1](newaxis, all, all);
  return {sum(exp(-0.5 / (bandwidth * bandwidth) * sum(d * d, 2)), 1)};
}

Vars layer_norm(const Vars& v) {
  const Var &x = v[0], &gain = v[1], &bias = v[2], &weight = v[3];
  const Var centred = x - mean(x, 1, sx::keepdims);
  const Var y = centred * rsqrt(mean(centred * centred, 1, sx::keepdims) + 1e-5) * gain + bias;
  Vars results = grad(sum(weight * y), {x, gain, bias});
  results.push_back(y);
  return results;
}

Var periodic_laplacian(const Var& u) {
  return roll(u, 1, 0) + roll(u, -1, 0) + roll(u, 1, 1) + roll(u, -1, 1) - 4 * u;
}

Vars gray_scott(const Vars& fields) {
  const double feed = 0.04, kill = 0.06;
  return sx::repeat(150, fields, [&](const Vars& s, const Var&) {
    const Var &u = s[0], &v = s[1];
    const Var reaction = u * v * v;
    return Vars{u + 0.16 * periodic_laplacian(u) - reaction + feed * (1 - u),
                v + 0.08 * periodic_laplacian(v) + reaction - (feed + kill) * v};
  });
}

Vars sobel(const Vars& v) {
  const Var p = pad(v[0], 1);
  const Var rows = p(kBefore) + p(kMiddle) + p(kAfter);
  const Var b = pad((rows(all, kBefore) + rows(all, kMiddle) + rows(all, kAfter)) / 9, 1);
  const Var across = b(all, kAfter) - b(all, kBefore), down = b(kAfter) - b(kBefore);
  const Var gx = across(kBefore) + 2 * across(kMiddle) + across(kAfter);
  const Var gy = down(all, kBefore) + 2 * down(all, kMiddle) + down(all, kAfter);
  return {sqrt(gx * gx + gy * gy)};
}

Vars symmetrize(const Vars& v) { return {0.5 * (v[0] + v[0].T()) + v[1]}; }

Vars blend(const Vars& v) { return {v[2] * v[0].T() + (1 - v[2]) * v[1]}; }

Vars channels_first(const Vars& v) { return {v[2] + v[1](all, newaxis) * transpose(v[0], {0, 2, 1})}; }

Vars rescale(const Vars& v) { return {v[1](all, newaxis) * v[0].T() / (2 + v[2]) - v[3]}; }

Vars rigid_motion(const Vars& v) { return {matmul(v[0], v[1]) + v[2]}; }

Var regression_loss(const Vars& w, const Var& x, const Var& y) {
  const Var out = matmul(tanh(matmul(tanh(matmul(x, w[0]) + w[1]), w[2]) + w[3]), w[4]) + w[5];
  return mean(sum(square(out - y), 1));
}

}  // namespace

std::vector<Workload> siblings(bool big) {
  const auto size = [big](std::int64_t gpu, std::int64_t cpu) { return big ? gpu : cpu; };
  const Shape volume{size(301, 101), size(257, 89), size(203, 67)};
  const Shape queries{size(20011, 2003), 2}, points{size(30011, 3001), 2};
  const Shape batch{size(12289, 1543), 1531}, features{1531};
  const Shape field{size(1531, 383), size(2053, 521)}, image{size(3001, 1501), size(4003, 2003)};
  const Shape matrix{size(5003, 2003), size(5003, 2003)}, frames{size(1'000'003, 100'003), 3, 3};
  const Shape box{size(211, 71), size(263, 83), size(229, 97)};
  const Shape wide{size(4099, 1201), size(6007, 1801)}, tall{wide[1], wide[0]};
  const Shape cell{size(157, 61), size(331, 107), size(292, 92)};
  const Shape pixels{size(37, 7), 1009, 611}, planes{pixels[0], 611, 1009};
  const std::int64_t m = size(3001, 1103), n = size(4507, 1709);
  const auto chemicals = [=] {
    return Arrays{uniform<double>(1, 0.2, 0.8, field), uniform<double>(2, 0, 0.5, field)};
  };
  const auto regression = [] { return network<float>(97, {37, 211, 53, 5}); };
  return {
      {"wave3d", wave3d, units_of({volume, volume})},
      {"poisson3d", poisson3d, units_of<double>({box, box})},
      {"allen_cahn", allen_cahn, units_of({cell, cell})},
      {"density", density, units_of({queries, points})},
      {"layer_norm", layer_norm, units_of({batch, features, features, batch})},
      {"gray_scott", gray_scott, chemicals},
      {"sobel", sobel, units_of({image})},
      {"symmetrize", symmetrize, units_of({matrix, matrix})},
      {"blend", blend, units_of<double>({tall, wide, wide})},
      {"channels_first", channels_first, units_of({pixels, {611}, planes})},
      {"rescale", rescale, units_of<double>({{n, m}, {m}, {n}, {m, n}})},
      {"rigid_motion", rigid_motion, units_of<double>({frames, frames, frames})},
      {"regression_mlp", Training{.loss = regression_loss, .rate = 0.01, .steps = 1000}, regression},
  };
}

}  // namespace bench
