// Starts MPI, runs the tests, and makes their communicators.
#include "mpi/fixture.hpp"

#include <cstdlib>
#include <map>

namespace tests {
namespace {

mpi::GpuRoute route() {
  const char* name = std::getenv("SYMX_GPU_ROUTE");
  if (name == nullptr) return mpi::GpuRoute::automatic;
  return std::string_view(name) == "nccl" ? mpi::GpuRoute::nccl : mpi::GpuRoute::staged;
}

/// They outlive MPI_Finalize, as a user's may.
const mpi::Communicator& grid(const std::vector<int>& periods) {
  static std::map<std::vector<int>, mpi::Communicator> made;
  if (made.contains(periods)) return made.at(periods);
  const auto count = static_cast<int>(periods.size());
  std::vector<int> extents(count);
  MPI_Dims_create(size(), count, extents.data());
  MPI_Comm own = MPI_COMM_NULL;
  MPI_Cart_create(MPI_COMM_WORLD, count, extents.data(), periods.data(), 0, &own);
  const mpi::Communicator& result = made.emplace(periods, mpi::Communicator(own, route())).first->second;
  MPI_Comm_free(&own);
  return result;
}

}  // namespace

void RanksTest::SetUp() {
  if (GetParam() == "gpu" && sx::gpu_count() == 0) {
    if (std::getenv("SYMX_REQUIRE_GPU") != nullptr) FAIL() << "SYMX_REQUIRE_GPU is set, but there is no GPU";
    GTEST_SKIP() << "No GPU";
  }
  flags_.emplace(is_compiled() ? "device=" + GetParam() : "device=cpu,mode=reference");
}

const mpi::Communicator& world() {
  static const mpi::Communicator kWorld(MPI_COMM_WORLD, route());
  return kWorld;
}
const mpi::Communicator& line(bool periodic) { return grid({periodic ? 1 : 0}); }
const mpi::Communicator& plane(bool periodic_rows, bool periodic_columns) {
  return grid({periodic_rows ? 1 : 0, periodic_columns ? 1 : 0});
}

Array noise(const Shape& shape, std::uint64_t seed) {
  Random random(seed);
  Doubles values(size_of(shape));
  for (double& value : values) value = random.uniform(-1, 1);
  return {values, shape};
}

Var part_of(const Var& whole, mpi::Block block, int axis) {
  const auto range = sx::slice(block.start, block.start + block.count);
  return axis == 0 ? whole(range) : whole(sx::all, range);
}

Array part_of(const Array& whole, mpi::Block block, int axis) {
  const Var x = sx::tensor(whole.dtype(), whole.rank());
  return alone({x}, {part_of(x, block, axis)}, {whole});
}

sx::Outputs alone(const Vars& inputs, const Vars& outputs, const std::vector<Array>& arguments) {
  return sx::function(inputs, outputs, {.flags = "device=cpu,mode=reference"}).call(arguments);
}

std::int64_t messages_in(const mpi::Communicator& ranks, const std::function<void()>& action) {
  const std::int64_t before = ranks.traffic().messages;
  action();
  return ranks.traffic().messages - before;
}

}  // namespace tests

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  if (tests::rank() > 0) GTEST_FLAG_SET(brief, true);
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return status;
}
