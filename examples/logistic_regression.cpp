// Fits a logistic regression to a CSV file, by gradient descent on the cross-entropy as it stands on paper.
#include <symx/symx.hpp>

#include <iomanip>
#include <iostream>

#include "support/dataset.hpp"
#include "support/program.hpp"

namespace sx = symx;

namespace {

constexpr std::string_view kUsage =
    "[FILE.csv [CLASS]]\n"
    "Tells one class from the rest by the numeric columns. The classes are in the last column of text, or "
    "else\n"
    "in the last of numbers. The defaults are Fisher's iris data and the class that sorts last, virginica.";

// Without a penalty on the weights, classes that a plane separates would have no optimum.
constexpr double kPenalty = 1e-3;
constexpr double kFlatSlope = 1e-10;
constexpr int kMaxSteps = 200'000;

struct Fit {
  std::vector<double> weights;  // of the standardised features
  double bias;
  double loss;
  std::int64_t correct;
  int steps;
  bool converged;
};

Fit fit(const examples::Dataset& data, std::int64_t label) {
  const sx::Shared x = sx::shared(data.values, "x");
  const sx::Var y = cast(sx::shared(data.labels, "labels") == label, sx::DType::float64);
  const sx::Shared w = sx::shared(std::vector<double>(data.features.size()), "w");
  const sx::Shared b = sx::shared(0.0, "b");

  // As written, p rounds to 1 beyond z = 37 and log(1 - p) is infinite. symx swaps in a form that is not.
  const sx::Var z = matmul(x, w) + b;
  const sx::Var p = 1 / (1 + exp(-z));
  const sx::Var loss = -mean(y * log(p) + (1 - y) * log(1 - p));
  const sx::Vars slopes = grad(loss + kPenalty / 2 * sum(square(w)), {w, b});

  // The inverse of a bound on the curvature, so that every step goes downhill.
  const double rate = 1 / (static_cast<double>(data.features.size()) / 4 + kPenalty);
  const sx::Var flat = vector_norm(slopes[0]) + abs(slopes[1]) < kFlatSlope;
  const sx::Function step =
      sx::function({}, flat, {.updates = {{w, w - rate * slopes[0]}, {b, b - rate * slopes[1]}}});

  int steps = 0;
  bool converged = false;
  for (; !converged && steps < kMaxSteps; ++steps) converged = step().item<bool>();

  const sx::Outputs scores = sx::eval({loss, sum((p > 0.5) == (y == 1))});
  return {.weights = w.get_value().to_vector<double>(),
          .bias = b.get_value().item<double>(),
          .loss = scores[0].item<double>(),
          .correct = scores[1].item<std::int64_t>(),
          .steps = steps,
          .converged = converged};
}

/// In the file's own units.
void print_coefficients(const examples::Dataset& data, const Fit& found) {
  std::cout << "coefficients:\n";
  double intercept = found.bias;
  for (std::size_t i = 0; i < data.features.size(); ++i) {
    const double coefficient = found.weights[i] / data.features[i].scale;
    intercept -= coefficient * data.features[i].mean;
    std::cout << std::setw(14) << coefficient << "  " << data.features[i].name << '\n';
  }
  std::cout << std::setw(14) << intercept << "  (intercept)\n";
}

void run(const examples::Arguments& arguments) {
  const examples::Dataset data =
      examples::read_dataset(arguments.empty() ? examples::iris_path() : arguments[0]);
  const std::string_view name = arguments.size() == 2 ? arguments[1] : data.classes.back();
  const Fit found = fit(data, data.label_of(name));

  std::cout << "model: whether " << data.label_name << " is " << name << '\n'
            << "device: " << sx::current_device() << '\n'
            << "steps: " << found.steps << (found.converged ? "\n" : " (not converged)\n");
  print_coefficients(data, found);
  std::cout << "loss: " << found.loss << '\n' << "accuracy: " << data.describe_share(found.correct) << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run_main(
      argc, argv, {.name = "logistic_regression", .usage = kUsage, .most_arguments = 2, .run = run});
}
