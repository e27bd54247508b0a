// Regression with a Gaussian process, whose likelihood is maximised by its gradient through cholesky.
#include <symx/symx.hpp>

#include <array>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <numbers>
#include <vector>

#include "support/output_file.hpp"
#include "support/plot.hpp"
#include "support/program.hpp"
#include "support/random.hpp"

namespace sx = symx;
using sx::Array, sx::Var;

namespace {

constexpr std::string_view kUsage =
    "[PLOT.svg]\n"
    "Learns a curve from noisy points, and draws it with its uncertainty. The default is "
    "gaussian_process.svg.";

constexpr int kPoints = 60;
constexpr double kLastX = 10, kGapStart = 5, kGapWidth = 2;
constexpr double kNoise = 0.25;  // the largest error of a point

// The process has three settings. They are kept as logarithms, so that they stay positive.
constexpr std::array kSettingNames{"amplitude", "length scale", "noise"};
constexpr int kDescentSteps = 400;
constexpr double kDescentRate = 0.05, kMomentum = 0.9;

struct Points {
  std::vector<double> x, y;
};

Points measure() {
  std::mt19937_64 random(1);
  Points points;
  for (int i = 0; i < kPoints; ++i) {
    double x = examples::uniform(random, 0, kLastX - kGapWidth);
    if (x > kGapStart) x += kGapWidth;
    points.x.push_back(x);
    points.y.push_back(std::sin(x) + 0.5 * std::sin(2.3 * x) + examples::uniform(random, -kNoise, kNoise));
  }
  return points;
}

/// The process, once it has seen the points.
class Process {
 public:
  Process(const Points& points, const Var& log_settings)
      : settings_(exp(log_settings)), x_(sx::constant(points.x)) {
    factor_ = cholesky(covariance(x_) + square(settings_(2)) * eye(x_.size(), x_.dtype()));
    whitened_ = solve_triangular(factor_, sx::constant(points.y), /*lower=*/true);
  }

  /// Minus the logarithm of the points' likelihood.
  Var loss() const {
    const Var constant = x_.size() * std::log(2 * std::numbers::pi);
    return (sum(square(whitened_)) + constant) / 2 + sum(log(diagonal(factor_)));
  }

  /// The curve's mean at these places, and its standard deviation.
  sx::Vars predict(const Var& places) const {
    const Var weights = solve_triangular(factor_, covariance(places), /*lower=*/true);
    return {matmul(whitened_, weights), sqrt(square(settings_(0)) - sum(square(weights), 0))};
  }

 private:
  /// Of the curve at each point with the curve at each of the places.
  Var covariance(const Var& places) const {
    return square(settings_(0)) * exp(-square((x_(sx::all, sx::newaxis) - places) / settings_(1)) / 2);
  }

  Var settings_, x_, factor_, whitened_;
};

void check_gradient(const Points& points, const Array& log_settings) {
  const Var logs = sx::vector<double>("log_settings");
  const double difference = verify_grad(Process(points, logs).loss(), {logs}, {log_settings});
  examples::check_error("gradient's difference from finite differences", difference, 1e-6);
}

/// Descends with momentum.
void fit(const Points& points, const sx::Shared& log_settings) {
  const sx::Shared velocity = sx::shared(std::vector<double>(kSettingNames.size()), "velocity");
  const Var loss = Process(points, log_settings).loss(), slope = grad(loss, log_settings);
  const Var move = kMomentum * velocity - kDescentRate * slope / kPoints;
  const sx::Function step = sx::function(
      {}, {loss, vector_norm(slope)}, {.updates = {{velocity, move}, {log_settings, log_settings + move}}});

  const auto first_loss = step()[0].item<double>();
  for (int done = 2; done < kDescentSteps; ++done) step();
  const sx::Outputs last = step();
  std::cout << "loss: " << first_loss << " at first, " << last[0].item<double>() << " at step "
            << kDescentSteps << '\n';
  examples::check_error("gradient's length there", last[1].item<double>(), 1e-4);
}

void draw(std::string_view path, const Points& points, const Process& process) {
  const Var places = sx::linspace(0, kLastX, 300, sx::DType::float64);
  const sx::Vars curve = process.predict(places);
  const sx::Outputs lines = sx::eval({places, curve[0], curve[0] - 2 * curve[1], curve[0] + 2 * curve[1]});
  const auto line = [&](std::string_view name, std::size_t output, examples::Mark mark) {
    return examples::Series{name, lines[0].to_vector<double>(), lines[output].to_vector<double>(), mark,
                            examples::kSecondColour};
  };
  examples::write_plot(
      path,
      {.title = "A Gaussian process is least sure where it has no points",
       .x_label = "x",
       .y_label = "y",
       .series = {{.name = "points", .x = points.x, .y = points.y, .mark = examples::Mark::dots},
                  line("mean", 1, examples::Mark::line),
                  line("two standard deviations of the curve, without noise", 2, examples::Mark::dashes),
                  line("", 3, examples::Mark::dashes)}});
  std::cout << "plot: " << path << '\n';
}

void run(const examples::Arguments& arguments) {
  const std::string_view path = arguments.empty() ? "gaussian_process.svg" : arguments[0];
  examples::require_writable(path, ".svg");
  const sx::Device device = sx::current_device();
  std::cout << "device: " << device << '\n';

  const Points points = measure();
  const sx::Shared log_settings = sx::shared(std::vector<double>(kSettingNames.size()), "log_settings");
  check_gradient(points, log_settings.get_value());
  fit(points, log_settings);

  const std::vector<double> logs = log_settings.get_value().to_vector<double>();
  for (std::size_t i = 0; i < logs.size(); ++i) {
    std::cout << kSettingNames[i] << ": " << std::setprecision(4) << std::exp(logs[i]) << '\n';
  }
  draw(path, points, Process(points, log_settings));
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run_main(argc, argv,
                            {.name = "gaussian_process", .usage = kUsage, .most_arguments = 1, .run = run});
}
