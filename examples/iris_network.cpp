// Trains a small neural network on Fisher's iris data, with the data and the weights resident on the device.
#include <symx/symx.hpp>

#include <cmath>
#include <iostream>
#include <numeric>

#include "support/dataset.hpp"
#include "support/output_file.hpp"
#include "support/plot.hpp"
#include "support/program.hpp"
#include "support/random.hpp"

namespace sx = symx;

namespace {

constexpr std::string_view kUsage =
    "[CURVE.svg]\n"
    "Trains a 4-100-100-3 network on Fisher's iris data, and draws its loss. The default is iris_loss.svg.";

constexpr std::size_t kHidden = 100;
constexpr int kSteps = 3000;
// With these the loss falls at every step, so a device's own rounding does not change the outcome.
constexpr double kRate = 0.3, kMomentum = 0.9;

struct Network {
  std::vector<sx::Shared> parameters;
  std::mt19937_64 random{1};

  /// x w + b, with new weights that keep the variance of x.
  sx::Var dense(const sx::Var& x, std::size_t inputs, std::size_t outputs) {
    const double limit = std::sqrt(3 / static_cast<double>(inputs));
    std::vector<double> weights(inputs * outputs);
    for (double& weight : weights) weight = examples::uniform(random, -limit, limit);
    const sx::Shared w = sx::shared(sx::Array(weights, {inputs, outputs}), "w");
    const sx::Shared b = sx::shared(std::vector<double>(outputs), "b");
    parameters.insert(parameters.end(), {w, b});
    return matmul(x, w) + b;
  }
};

/// One step of gradient descent with momentum. It returns the loss that it began with.
sx::Function make_step(const sx::Var& loss, const std::vector<sx::Shared>& parameters) {
  const sx::Vars slopes = grad(loss, parameters);
  sx::Options options;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const sx::Shared velocity =
        sx::shared(sx::Array::zeros(parameters[i].get_value().shape(), sx::DType::float64), "velocity");
    const sx::Var move = kMomentum * velocity - kRate * slopes[i];
    options.updates.emplace_back(velocity, move);
    options.updates.emplace_back(parameters[i], parameters[i] + move);
  }
  return sx::function({}, loss, options);
}

struct Training {
  std::vector<double> losses;
  // For each step after the first, which uploads the data and the weights.
  double bytes_to_device, bytes_to_host;
};

Training train(const sx::Function& step) {
  examples::ProgressBar bar(kSteps);
  std::vector<double> losses{step().item<double>()};
  const sx::Counters before = sx::counters();
  for (int done = 2; done <= kSteps; ++done) {
    losses.push_back(step().item<double>());
    bar.show(done, losses.back());
  }
  const sx::Counters after = sx::counters();
  return {
      .losses = losses,
      .bytes_to_device = static_cast<double>(after.bytes_to_device - before.bytes_to_device) / (kSteps - 1),
      .bytes_to_host = static_cast<double>(after.bytes_to_host - before.bytes_to_host) / (kSteps - 1)};
}

void run(const examples::Arguments& arguments) {
  const std::string_view path = arguments.empty() ? "iris_loss.svg" : arguments[0];
  examples::require_writable(path, ".svg");

  const examples::Dataset data = examples::read_dataset(examples::iris_path());
  const sx::Shared x = sx::shared(data.values, "x"), labels = sx::shared(data.labels, "labels");
  const sx::Var y = one_hot(labels, data.classes.size(), sx::DType::float64);

  Network network;
  const sx::Var first = sigmoid(network.dense(x, data.features.size(), kHidden));
  const sx::Var second = tanh(network.dense(first, kHidden, kHidden));
  const sx::Var p = sigmoid(network.dense(second, kHidden, data.classes.size()));
  const sx::Var loss = -mean(y * log(p) + (1 - y) * log(1 - p));

  const Training training = train(make_step(loss, network.parameters));
  const auto correct = sx::eval(sum(argmax(p, 1) == labels)).item<std::int64_t>();
  std::cout << "device: " << sx::current_device() << '\n'
            << "bytes moved per step after the first: " << training.bytes_to_device << " to the device, "
            << training.bytes_to_host << " from it\n"
            << "loss: " << training.losses.front() << " at first, " << training.losses.back() << " at step "
            << kSteps << '\n'
            << "accuracy: " << data.describe_share(correct) << '\n';

  std::vector<double> steps(kSteps);
  std::iota(steps.begin(), steps.end(), 1);
  examples::write_plot(path, {.title = "Cross-entropy of a 4-100-100-3 network on the iris data",
                              .x_label = "Step",
                              .y_label = "Loss",
                              .series = {{.x = steps, .y = training.losses}},
                              .logarithmic_y = true});
  std::cout << "loss curve: " << path << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run_main(argc, argv,
                            {.name = "iris_network", .usage = kUsage, .most_arguments = 1, .run = run});
}
