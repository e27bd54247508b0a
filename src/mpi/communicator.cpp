// The public face of symx::mpi, over the main library's bridge.
#include <charconv>
#include <cstdlib>
#include <cstring>

#include "core/error.hpp"
#include "graph/ranks/bridge.hpp"
#include "mpi/transport.hpp"
#include "symx/mpi.hpp"

namespace symx::mpi {

struct detail::State {
  struct Axis {
    int extent;
    bool is_periodic;
    int coordinate;
    int stride;  // MPI numbers a grid's ranks in row-major order
  };

  const Axis& axis(const char* operation, int number) const {
    if (axes.empty())
      fail<ValueError>("{}: the communicator has no grid. Make it with MPI_Cart_create.", operation);
    if (number < 0 || number >= std::ssize(axes))
      fail<ValueError>("{}: there is no axis {}: the grid has {}, numbered from 0.", operation, number,
                       axes.size());
    return axes[number];
  }

  bridge::Neighbours neighbours(const Axis& along, std::int64_t distance) const {
    const auto rank_at = [&](std::int64_t place) {
      if (along.is_periodic) place = (place % along.extent + along.extent) % along.extent;
      return place < 0 || place >= along.extent
                 ? kNobody
                 : ranks->rank + (static_cast<int>(place) - along.coordinate) * along.stride;
    };
    return {rank_at(along.coordinate - distance), rank_at(along.coordinate + distance)};
  }

  bridge::Group ranks = std::make_shared<Ranks>();
  std::vector<Axis> axes;
};

struct detail::Access {
  static const State& state(const Communicator& communicator) { return *communicator.state_; }
};

namespace {

using detail::State;

const State& state_of(const Communicator& communicator) { return detail::Access::state(communicator); }

std::optional<int> number_in(const char* variable) {
  const char* text = std::getenv(variable);
  int number = 0;
  const bool is_valid =
      text != nullptr && std::from_chars(text, text + std::strlen(text), number).ec == std::errc();
  return is_valid && number >= 0 ? std::optional(number) : std::nullopt;
}

/// The launcher knows the place among all the job's ranks, and knows it before any array is made.
bool take_place_from_launcher() noexcept {
  for (const auto& [place, count] : {std::pair("OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),
                                     {"MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
                                     {"MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"},
                                     {"SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"}}) {
    if (const std::optional<int> own = number_in(place)) {
      bridge::set_place_on_node(*own, std::max(*own + 1, number_in(count).value_or(1)));
      return true;
    }
  }
  return false;
}

std::atomic<bool> has_place = take_place_from_launcher();

void find_place(MPI_Comm communicator) {
  MPI_Comm node = MPI_COMM_NULL;
  check(MPI_Comm_split_type(communicator, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
  int place = 0;
  int count = 1;
  check(MPI_Comm_rank(node, &place));
  check(MPI_Comm_size(node, &count));
  check(MPI_Comm_free(&node));
  if (!has_place.exchange(true)) bridge::set_place_on_node(place, count);
}

std::vector<State::Axis> axes_of(MPI_Comm communicator) {
  int topology = MPI_UNDEFINED;
  check(MPI_Topo_test(communicator, &topology));
  int count = 0;
  if (topology == MPI_CART) check(MPI_Cartdim_get(communicator, &count));
  std::vector<int> extents(count);
  std::vector<int> periods(count);
  std::vector<int> coordinates(count);
  if (count > 0) check(MPI_Cart_get(communicator, count, extents.data(), periods.data(), coordinates.data()));
  std::vector<State::Axis> axes(count);
  for (int k = count - 1, stride = 1; k >= 0; stride *= extents[k--])
    axes[k] = {extents[k], periods[k] != 0, coordinates[k], stride};
  return axes;
}

Block block_of(std::int64_t extent, int parts, int number) {
  if (extent < 0) fail<ValueError>("Communicator::block: an extent must not be negative, but is {}.", extent);
  const std::int64_t start = block_start(extent, parts, number);
  return {start, block_start(extent, parts, number + 1) - start};
}

}  // namespace

Communicator::Communicator(MPI_Comm communicator, GpuRoute route) {
  require_running();
  int is_between_groups = 0;
  if (communicator != MPI_COMM_NULL) check(MPI_Comm_test_inter(communicator, &is_between_groups));
  if (communicator == MPI_COMM_NULL || is_between_groups != 0)
    fail<ValueError>("Communicator: it takes neither MPI_COMM_NULL nor an intercommunicator.");
  auto state = std::make_shared<State>();
  Ranks& ranks = *state->ranks;
  check(MPI_Comm_rank(communicator, &ranks.rank));
  check(MPI_Comm_size(communicator, &ranks.size));
  ranks.gpu_route = static_cast<Ranks::GpuRoute>(route);
  ranks.host = make_transport(communicator);
  state->axes = axes_of(communicator);
  find_place(communicator);
  state_ = std::move(state);
}

int Communicator::rank() const { return state_->ranks->rank; }
int Communicator::size() const { return state_->ranks->size; }
Block Communicator::block(std::int64_t extent) const { return block_of(extent, size(), rank()); }

Block Communicator::block(std::int64_t extent, int axis) const {
  const State::Axis& along = state_->axis("Communicator::block", axis);
  return block_of(extent, along.extent, along.coordinate);
}

Traffic Communicator::traffic() const {
  const Ranks& ranks = *state_->ranks;
  return {ranks.messages, ranks.direct_messages, ranks.agreements};
}

Var all_reduce(const Communicator& ranks, In x, Reduction reduction) {
  return bridge::all_reduce(state_of(ranks).ranks, x, static_cast<bridge::Reduction>(reduction));
}

Var broadcast(const Communicator& ranks, In x, int root) {
  return bridge::broadcast(state_of(ranks).ranks, x, root);
}
Var all_gather(const Communicator& ranks, In x) {
  return bridge::all_gather(state_of(ranks).ranks, x, std::nullopt);
}
Var reduce_scatter(const Communicator& ranks, In x) {
  return bridge::reduce_scatter(state_of(ranks).ranks, x);
}

Var all_gather(const Communicator& ranks, In block, In rows) {
  return bridge::all_gather(state_of(ranks).ranks, block, rows.var());
}

Var shift(const Communicator& grid, In x, int axis, int distance) {
  const State& state = state_of(grid);
  return bridge::shift(state.ranks, x, state.neighbours(state.axis("shift", axis), distance));
}

Var with_halo(const Communicator& grid, In block, std::int64_t width, const Var& outside) {
  return with_halos(grid, block, std::vector(state_of(grid).axes.size(), width), outside);
}

Var with_halos(const Communicator& grid, In block, const Shape& widths, const Var& outside) {
  const State& state = state_of(grid);
  std::vector<bridge::Neighbours> neighbours{state.neighbours(state.axis("with_halo", 0), 1)};
  for (const State::Axis& along : std::span(state.axes).subspan(1))
    neighbours.push_back(state.neighbours(along, 1));
  return bridge::with_halo(state.ranks, block, neighbours, widths, outside);
}

}  // namespace symx::mpi
