// Fits a formula to points by Levenberg and Marquardt's method, and gives each parameter's standard error.
#include <symx/symx.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <iomanip>
#include <iostream>
#include <optional>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/csv.hpp"
#include "support/csv_cells.hpp"
#include "support/formula.hpp"
#include "support/output_file.hpp"
#include "support/plot.hpp"
#include "support/program.hpp"
#include "support/random.hpp"

namespace sx = symx;
using sx::Array, sx::Var;

namespace {

constexpr std::string_view kUsage =
    "[PLOT.svg [FILE.csv FORMULA [NAME=GUESS...]]]\n"
    "Fits the formula by least squares. The first numeric column is x, and the second is y. Every name\n"
    "but x and pi is a parameter, which starts from its guess or from 1. For example:\n"
    "  curve_fit fit.svg cooling.csv 'room + rise * exp(-x / tau)' rise=70 tau=10\n"
    "A formula has + - * / ^, exp, log, sqrt, abs, sin, cos, tan, atan, tanh and erf.\n"
    "The defaults are curve_fit.svg, and a noisy peak on a background.";

constexpr int kMostSteps = 10'000;
// Damping beyond these is lost in rounding, or leaves a step that is.
constexpr double kLeastDamping = 1e-30, kMostDamping = 1e16;
// From a poor guess, a long first step can land where the curve is flat, and there is no way back.
constexpr double kFirstDamping = 1e3;

struct Points {
  std::string x_name = "x", y_name = "y";
  std::vector<double> x{}, y{};
};

struct Model {
  Var x = sx::vector<double>("x"), parameters = sx::vector<double>("parameters"), curve{};
  std::vector<std::string> names{};
  std::vector<double> guesses{};
};

struct Fit {
  std::vector<double> values, errors;
  double sum_of_squares;
  int steps;
};

/// Shows which parameter ran away, and any name that was not meant as a parameter, such as e.
std::string describe(const Model& model, const Array& values) {
  const std::vector<double> numbers = values.to_vector<double>();
  std::ostringstream text;
  for (std::size_t i = 0; i < numbers.size(); ++i)
    text << (i > 0 ? " " : "") << model.names[i] << '=' << numbers[i];
  return text.str();
}

/// Each step solves the linearised problem, with a penalty on its length that grows when a step fails.
Fit levenberg_marquardt(const Model& model, const Points& points) {
  const Var &p = model.parameters, y = sx::constant(points.y);
  const Var residuals = y - model.curve, slopes = jacobian(model.curve, p), lengths = vector_norm(slopes, 0);
  const sx::Options on_points{.givens = {{model.x, sx::constant(points.x)}}};
  const sx::Function cost = sx::function({p}, sum(square(residuals)), on_points);

  // Each parameter is measured by the most effect that it has had, so that its units do not matter.
  const Var damping = sx::scalar<double>("damping"), old_scales = sx::vector<double>("scales");
  const Var scales = maximum(old_scales, lengths);
  const Var penalised = sx::concatenate({slopes / scales, sqrt(damping) * eye(p.size(), p.dtype())});
  const Var move = lstsq(penalised, sx::concatenate({residuals, zeros_like(p)})) / scales;
  const sx::Function propose = sx::function({p, old_scales, damping}, {p + move, scales}, on_points);

  // The scales have their final shape from the start, so that one compilation serves every step.
  Array values = model.guesses, scales_so_far = std::vector<double>(model.guesses.size(), 1e-100);
  auto least = cost(values).item<double>();
  if (!std::isfinite(least))
    throw std::runtime_error("the formula is not finite at every x: try other guesses");
  int steps = 0;
  for (double lambda = kFirstDamping; lambda < kMostDamping && steps < kMostSteps; ++steps) {
    const sx::Outputs proposal = propose(values, scales_so_far, lambda);
    scales_so_far = proposal[1];
    if (const auto next = cost(proposal[0]).item<double>(); next < least) {
      values = proposal[0];
      least = next;
      lambda = std::max(lambda / 3, kLeastDamping);
    } else {
      lambda *= 2;
    }
  }

  // The covariance is the residuals' variance times the inverse of J'J. The SVD gives that without squaring
  // J.
  const auto [u, s, vh] = svd(slopes / lengths);
  const Var spread = vector_norm(residuals) / sqrt(y.size() - p.size());
  const Var errors = spread * vector_norm(vh.T() / s, 1) / lengths;
  // At a minimum, the residuals are at right angles to every way in which the curve can move.
  const Var is_minimum = vector_norm(matmul(residuals, u)) <= 1e-2 * spread + 1e-12 * vector_norm(y);
  const sx::Outputs end = sx::function({p}, {errors, s(-1) > 1e-12 * s(0), is_minimum}, on_points)(values);
  if (!end[1].item<bool>()) {
    throw std::runtime_error("the points do not fix every parameter where the fit ended, at " +
                             describe(model, values) + ": try other guesses, or fewer parameters");
  }
  if (!end[2].item<bool>()) {
    throw std::runtime_error("no minimum was found in " + std::to_string(steps) + " steps, which ended at " +
                             describe(model, values) + ": try other guesses");
  }
  return {values.to_vector<double>(), end[0].to_vector<double>(), least, steps};
}

Model make_model(std::string_view formula, std::span<const std::string_view> guesses) {
  Model model;
  const auto position = [&](std::string_view name) -> std::size_t {
    return std::ranges::find(model.names, name) - model.names.begin();
  };
  bool has_x = false;
  model.curve = examples::parse_formula(formula, [&](const std::string& name) {
    has_x |= name == "x";
    if (name == "x") return model.x;
    if (position(name) == model.names.size()) model.names.push_back(name);
    return model.parameters(position(name));
  });
  if (!has_x || model.names.empty())
    throw std::runtime_error("the formula needs x and a parameter, as in 'a * x'");

  model.guesses.assign(model.names.size(), 1);
  for (const std::string_view guess : guesses) {
    const std::size_t sign = guess.find('='), parameter = position(guess.substr(0, sign));
    const std::optional<double> value = csv::to_number(guess.substr(sign + 1), '.');
    if (parameter == model.names.size() || !value || guess.find(',') != guess.npos) {
      throw std::runtime_error("a guess gives a parameter a number, as in " + model.names[0] + "=2.5, and '" +
                               std::string(guess) + "' does not");
    }
    model.guesses[parameter] = *value;
  }
  return model;
}

Points read_points(std::string_view path) {
  const csv::Table table = csv::read(path);
  if (table.columns() < 2) {
    throw std::runtime_error(std::string(path) + ": x and y need two numeric columns, and the only one is '" +
                             table.names[0] + "'");
  }
  Points points{.x_name = table.names[0], .y_name = table.names[1]};
  for (std::size_t i = 0; i < table.rows(); ++i) {
    points.x.push_back(table.row(i)[0]);
    points.y.push_back(table.row(i)[1]);
  }
  return points;
}

constexpr std::string_view kPeak = "base + height * exp(-((x - centre) / width)^2)";
constexpr std::array<std::string_view, 1> kPeakGuesses{"centre=5"};
constexpr std::array kTruePeak{0.5, 3.0, 6.2, 1.3};

Points measure_peak() {
  const auto [base, height, centre, width] = kTruePeak;
  std::mt19937_64 random(1);
  Points points;
  for (int i = 0; i <= 100; ++i) {
    const double x = i / 10.0, noise = examples::uniform(random, -0.3, 0.3);
    points.x.push_back(x);
    points.y.push_back(base + height * std::exp(-std::pow((x - centre) / width, 2)) + noise);
  }
  return points;
}

void check_peak(const Fit& fit) {
  double furthest = 0;
  for (std::size_t i = 0; i < kTruePeak.size(); ++i) {
    furthest = std::max(furthest, std::abs(fit.values[i] - kTruePeak[i]) / fit.errors[i]);
  }
  examples::check_error("most standard errors from a true value", furthest, 4);
}

void print(const Model& model, const Points& points, const Fit& fit) {
  std::cout << "device: " << sx::current_device() << '\n'
            << "points: " << points.x.size() << ", of " << points.y_name << " against " << points.x_name
            << '\n'
            << "steps: " << fit.steps << '\n'
            << std::setprecision(8) << "sum of squares: " << fit.sum_of_squares << '\n'
            << "           value   standard error\n";
  for (std::size_t i = 0; i < model.names.size(); ++i) {
    std::cout << std::setw(16) << fit.values[i] << std::setw(17) << fit.errors[i] << "  " << model.names[i]
              << '\n';
  }
}

void draw(std::string_view path, std::string_view formula, const Model& model, const Points& points,
          const Fit& fit) {
  const auto [first, last] = std::ranges::minmax(points.x);
  const std::vector<double> x = eval(sx::linspace(first, last, 400, sx::DType::float64)).to_vector<double>();
  const std::vector<double> y =
      sx::function({model.x, model.parameters}, model.curve)(x, fit.values).to_vector<double>();
  examples::Series curve{.name = "fit", .colour = examples::kSecondColour};
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (!std::isfinite(y[i])) continue;  // between the points, the formula may have a pole
    curve.x.push_back(x[i]);
    curve.y.push_back(y[i]);
  }
  const examples::Series dots{.name = "points", .x = points.x, .y = points.y, .mark = examples::Mark::dots};
  examples::write_plot(
      path, {.title = formula, .x_label = points.x_name, .y_label = points.y_name, .series = {dots, curve}});
  std::cout << "plot: " << path << '\n';
}

void run(const examples::Arguments& arguments) {
  const std::string_view path = arguments.empty() ? "curve_fit.svg" : arguments[0];
  examples::require_writable(path, ".svg");
  if (arguments.size() == 2) throw std::runtime_error("a formula must follow the file, such as 'a + b * x'");

  const bool is_made_up = arguments.size() < 2;
  const std::string_view formula = is_made_up ? kPeak : arguments[2];
  const Model model = make_model(formula, is_made_up ? kPeakGuesses : std::span(arguments).subspan(3));
  const Points points = is_made_up ? measure_peak() : read_points(arguments[1]);
  if (points.x.size() <= model.names.size()) {
    throw std::runtime_error("standard errors need more points than parameters, and there are " +
                             std::to_string(points.x.size()) + " for " + std::to_string(model.names.size()));
  }

  const Fit fit = levenberg_marquardt(model, points);
  print(model, points, fit);
  if (is_made_up) check_peak(fit);
  draw(path, formula, model, points, fit);
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run_main(argc, argv,
                            {.name = "curve_fit", .usage = kUsage, .most_arguments = SIZE_MAX, .run = run});
}
