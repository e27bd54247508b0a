// Data-parallel training: each rank keeps some rows of Fisher's iris data, and a copy of the weights.
#include <symx/symx.hpp>

#include "support/dataset.hpp"
#include "support/mpi_program.hpp"

namespace sx = symx;
namespace mpi = symx::mpi;

namespace {

constexpr std::string_view kUsage =
    "\nRun it under mpirun. It trains a 4-16-3 network on Fisher's iris data.";

constexpr std::int64_t kHidden = 16;
constexpr int kSteps = 1000;
constexpr double kRate = 0.5;

void run(const examples::Arguments& /*arguments*/) {
  const mpi::Communicator ranks(MPI_COMM_WORLD);
  const examples::Dataset data = examples::read_dataset(examples::iris_path());
  const auto rows = std::ssize(data.labels), features = std::ssize(data.features),
             classes = std::ssize(data.classes);
  const mpi::Block own = ranks.block(rows);
  const auto own_rows = [&](const sx::Array& whole, const char* name) {
    return sx::shared(sx::eval(sx::constant(whole)(sx::slice(own.start, own.start + own.count))), name);
  };
  const sx::Shared x = own_rows(data.values, "x"), labels = own_rows(data.labels, "labels");

  // Each rank could draw its own numbers from this stream. All start from rank 0's.
  const sx::RandomStream random = sx::RandomStream(1).split(ranks.rank());
  const sx::Outputs first = sx::eval({broadcast(ranks, random.normal({features, kHidden}) / 2),
                                      broadcast(ranks, random.normal({kHidden, classes}) / 4)});
  const std::vector<sx::Shared> w{sx::shared(first[0]), sx::shared(std::vector<double>(kHidden)),
                                  sx::shared(first[1]), sx::shared(std::vector<double>(classes))};

  const sx::Var scores = matmul(tanh(matmul(x, w[0]) + w[1]), w[2]) + w[3];
  const sx::Var share = -sum(one_hot(labels, classes, scores.dtype()) * log(softmax(scores))) / rows;
  const sx::Vars slopes = grad(share, w);
  sx::Options options;
  for (std::size_t i = 0; i < w.size(); ++i)
    options.updates.emplace_back(w[i], w[i] - kRate * all_reduce(ranks, slopes[i]));
  const auto step = sx::function({}, all_reduce(ranks, share), options);

  const std::int64_t messages = ranks.traffic().messages;
  std::vector<double> losses(kSteps);
  for (double& loss : losses) loss = step().item<double>();
  std::cout << "device: " << sx::current_device() << "\nranks: " << ranks.size()
            << "\nmessages per step: " << (ranks.traffic().messages - messages) / kSteps
            << "\nloss: " << losses.front() << " at first, " << losses.back() << " at step " << kSteps
            << '\n';
  const sx::Array correct = sx::eval(all_reduce(ranks, sum(argmax(scores, 1) == labels)));
  std::cout << "accuracy: " << data.describe_share(correct.item<std::int64_t>()) << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run_mpi_main(argc, argv,
                                {.name = "mpi_iris", .usage = kUsage, .most_arguments = 0, .run = run});
}
