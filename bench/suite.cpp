// The programs of suite.py, written for symx as plainly, on the same inputs.
#include "lorenz.hpp"
#include "stencil.hpp"
#include "workload.hpp"

namespace bench {
namespace {

namespace sx = symx;
using sx::all, sx::Array, sx::DType, sx::newaxis, sx::Shape, sx::Var, sx::Vars;

Vars axpy(const Vars& v) { return {v[0] * v[1] + v[2]}; }

Vars black_scholes(const Vars& v) {
  const Var &spot = v[0], &strike = v[1], &years = v[2];
  const double rate = 0.02, vol = 0.3;
  const Var spread = vol * sqrt(years);
  const Var d1 = (log(spot / strike) + (rate + 0.5 * vol * vol) * years) / spread;
  const Var n1 = 0.5 + 0.5 * erf(d1 * std::sqrt(0.5));
  const Var n2 = 0.5 + 0.5 * erf((d1 - spread) * std::sqrt(0.5));
  const Var discounted = strike * exp(-rate * years);
  const Var call = spot * n1 - discounted * n2;
  return {call, call - spot + discounted};
}

Vars trapz2d(const Vars& v) {
  return {trapz(trapz(sin(square(v[0]) + cos(v[1])(all, newaxis)), 0.001), 0.001)};
}

Vars softmax_rows(const Vars& v) {
  const Var e = exp(v[0] - max(v[0], 1, sx::keepdims));
  return {e / sum(e, 1, sx::keepdims)};
}

Vars nbody(const Vars& v) {
  const Var d = v[0](newaxis, all, all) - v[0](all, newaxis, all);
  const Var inverse = rsqrt(sum(d * d, 2) + 0.01);
  return {sum(d * (v[1] * inverse * inverse * inverse)(all, all, newaxis), 1)};
}

Var blurred_grey(const Var& rgb) {
  const Var c = cast(rgb, DType::float32);
  const Var p = pad(0.299 * c(all, all, 0) + 0.587 * c(all, all, 1) + 0.114 * c(all, all, 2), 1);
  const Var rows = p(kBefore) + 2 * p(kMiddle) + p(kAfter);
  return (rows(all, kBefore) + 2 * rows(all, kMiddle) + rows(all, kAfter)) / 16;
}

Vars motion(const Vars& v) {
  const Var moved = abs(blurred_grey(v[1]) - blurred_grey(v[0])) > 25;
  return {cast(moved, DType::uint8) * 255, sum(moved)};
}

Vars heat(const Vars& v) {
  return sx::repeat(200, v, [](const Vars& s, const Var&) { return Vars{s[0] + 0.2 * laplacian(s[0])}; });
}

Vars mandelbrot(const Vars& v) {
  const auto escape = [](const Vars& p) {
    return sx::while_loop(
        {p[0], p[1], p[2]}, [](const Vars& s) { return s[0] < 250 && s[1] * s[1] + s[2] * s[2] < 4; },
        [&](const Vars& s) {
          return Vars{s[0] + 1, s[1] * s[1] - s[2] * s[2] + p[3], 2 * s[1] * s[2] + p[4]};
        });
  };
  return sx::vectorize(escape, v);
}

/// The count, z and c at each point.
Arrays complex_plane(std::int64_t side) {
  const Array zero = Array::zeros({side, side}, DType::float32);
  const auto axis = [&](double first) { return cast(sx::linspace(first, 1.0, side), DType::float32); };
  return {Array::zeros({side, side}, DType::int32), zero, zero, eval(broadcast_to(axis(-2), {side, side})),
          eval(broadcast_to(axis(-1)(all, newaxis), {side, side}))};
}

Vars monte_carlo(const Vars& v) {
  const double dt = 1.0 / 365, rate = 0.05, vol = 0.2;
  const sx::RandomStream rng(0);
  return sx::repeat(350, v, [&](const Vars& s, const Var&) {
    return Vars{s[0] *
                exp((rate - 0.5 * vol * vol) * dt + vol * std::sqrt(dt) * rng.normal({s[0].shape(0)}))};
  });
}

Vars cg(const Vars& v) {
  return sx::repeat(200, {v[0], v[1], v[2], sum(v[1] * v[1])}, [](const Vars& s, const Var&) {
    const Var &x = s[0], &p = s[2], &rr = s[3];
    const Var ap = -laplacian(p);
    const Var alpha = rr / sum(p * ap);
    const Var r = s[1] - alpha * ap;
    const Var rr_next = sum(r * r);
    return Vars{x + alpha * p, r, r + rr_next / rr * p, rr_next};
  });
}

/// The first guess, the residual and the direction.
Arrays poisson(std::int64_t side) {
  const Array b = uniform<double>(1, -1, 1, {side, side});
  return {Array::zeros(b.shape(), DType::float64), b, b};
}

Var iris_loss(const Vars& w, const Var& x, const Var& y) {
  const Var out = sigmoid(matmul(tanh(matmul(sigmoid(matmul(x, w[0]) + w[1]), w[2]) + w[3]), w[4]) + w[5]);
  return mean(sum(square(out - y), 1));
}

Var mnist_loss(const Vars& w, const Var& x, const Var& y) {
  return -mean(sum(y * log(softmax(matmul(tanh(matmul(x, w[0]) + w[1]), w[2]) + w[3])), 1));
}

Vars product(const Vars& v) { return {matmul(v[0], v[1])}; }

Vars inverse(const Vars& v) { return {inv(v[0])}; }

Vars fft_convolve(const Vars& v) { return {ifft2(fft2(v[0]) * fft2(v[1]))}; }

Arrays complex_images(std::int64_t side) {
  const Arrays parts = units(std::vector<Shape>(4, {side, side}));
  const auto joined = [&](int k) {
    return sx::eval(complex(sx::constant(parts[k]), sx::constant(parts[k + 1])));
  };
  return {joined(0), joined(2)};
}

}  // namespace

std::vector<Workload> suite(bool big) {
  const auto size = [big](std::int64_t gpu, std::int64_t cpu) { return big ? gpu : cpu; };
  const std::int64_t side = size(4096, 1024), products = size(1'000'000, 100'000), stars = size(16384, 2048);
  const Shape vector{size(1 << 26, 1 << 24)}, options{size(1 << 25, 1 << 22)};
  const Shape rows{size(16384, 1024), 4096}, frame{size(2160, 1080), size(3840, 1920), 3};
  const Shape dense{size(5000, 1000), size(5000, 1000)};
  const auto contracts = [=] {
    return Arrays{uniform(1, 5, 30, options), uniform(2, 1, 100, options), uniform(3, 0.25, 10, options)};
  };
  const auto angles = [] { return Arrays(2, eval(cast(sx::arange(3142) * 0.001, DType::float32))); };
  const auto bodies = [=] { return Arrays{uniform(1, -1, 1, {stars, 3}), uniform(2, 0.5, 1, {stars})}; };
  const auto frames = [=] {
    return Arrays{uniform<std::uint8_t>(1, 0, 256, frame), uniform<std::uint8_t>(2, 0, 256, frame)};
  };
  const auto prices = [=] { return Arrays{Array(std::vector<double>(size(1 << 20, 1 << 15), 100))}; };
  const auto iris = [] { return network<double>(150, {4, 100, 100, 3}); };
  const auto mnist = [] { return network<float>(60, {784, 500, 10}); };
  return {
      {.name = "axpy_tiny",
       .program = axpy,
       .inputs = units_of({Shape{}, Shape{4}, Shape{4}}),
       .latency = true},
      {"axpy", axpy, units_of({Shape{}, vector, vector})},
      {"black_scholes", black_scholes, contracts},
      {"trapz2d", trapz2d, angles},
      {"softmax", softmax_rows, units_of({rows})},
      {"nbody", nbody, bodies},
      {"motion", motion, frames},
      {"small_matmuls", product, units_of({Shape{products, 2, 4}, Shape{products, 4, 5}})},
      {"heat", heat, units_of({Shape{side, side}})},
      {"mandelbrot", mandelbrot, [=] { return complex_plane(side); }},
      {.name = "monte_carlo", .program = monte_carlo, .inputs = prices, .samples = 4096},
      {"lorenz", lorenz, [=] { return lorenz_inputs(big); }},
      {"cg", cg, [=] { return poisson(size(1024, 256)); }},
      {"iris_mlp", Training{.loss = iris_loss, .rate = 0.1, .steps = 3000}, iris},
      {"mnist_mlp", Training{.loss = mnist_loss, .rate = 0.01, .steps = 1000}, mnist},
      {"matmul", product, units_of<double>({dense, dense})},
      {"inverse", inverse, units_of<double>({dense})},
      {"fft_convolve", fft_convolve, [=] { return complex_images(side); }},
  };
}

}  // namespace bench
