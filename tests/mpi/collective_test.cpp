// The values of collectives, and the messages that they take.
#include <unistd.h>

#include <filesystem>
#include <numeric>
#include <set>

#include "mpi/fixture.hpp"
#include "mpi/transport.hpp"

namespace tests {
namespace {

using enum mpi::Reduction;

SUITE_ON_RANKS(Collectives);

/// Rank r's array is row r.
Array own_row(const Array& rows) {
  const Var x = sx::tensor(rows.dtype(), rows.rank());
  return alone({x}, {x(rank())}, {rows});
}

TEST_P(Collectives, AllReduceMatchesTheReductionsInEveryDType) {
  Vars own, stacked, got, wanted;
  std::vector<Array> rows, all_rows;
  for (const DType dtype : kDTypes) {
    const Var x = own.emplace_back(sx::tensor(dtype, 1)), whole = stacked.emplace_back(sx::tensor(dtype, 2));
    rows.push_back(own_row(all_rows.emplace_back(small_integers(dtype, {size(), 19}))));
    got.insert(got.end(), {all_reduce(world(), x), all_reduce(world(), x, mean),
                           broadcast(world(), x, size() - 1), all_gather(world(), x)});
    wanted.insert(wanted.end(), {sx::sum(whole, 0), sx::mean(whole, 0), whole(-1), flatten(whole)});
    if (tests::is_complex(dtype)) continue;
    got.insert(got.end(), {all_reduce(world(), x, max), all_reduce(world(), x, min)});
    wanted.insert(wanted.end(), {sx::max(whole, sx::Axes(0)), sx::min(whole, sx::Axes(0))});
  }
  const sx::Outputs results = sx::function(own, got).call(rows), expected = alone(stacked, wanted, all_rows);
  for (std::size_t k = 0; k < got.size(); ++k)
    EXPECT_TRUE(matches(results[k], expected[k], {.relative = 2e-7})) << k;
}

TEST_P(Collectives, ExtremesKeepNanAndInfinity) {
  const Var x = sx::vector<double>("x");
  const auto f = sx::function({x}, {all_reduce(world(), x, max), all_reduce(world(), x, min)});
  for (int odd = 0; odd < size(); ++odd) {
    const sx::Outputs got = f(rank() == odd ? Doubles{kNan, kInf, -kInf} : Doubles{1, kInf, -kInf});
    EXPECT_TRUE(holds(got[0], Doubles{kNan, kInf, -kInf}));
    EXPECT_TRUE(holds(got[1], Doubles{kNan, kInf, -kInf}));
  }
}

TEST_P(Collectives, TakeScalarsViewsAndEmptyArrays) {
  const Var a = sx::scalar<double>("a"), m = sx::matrix<double>("m");
  const auto f =
      sx::function({a, m}, {all_reduce(world(), a), all_reduce(world(), 1), all_reduce(world(), m.T()),
                            broadcast(world(), a), all_gather(world(), m)});
  const double n = size();
  const sx::Outputs got = f(rank() + 1.0, counting({2, 3}));
  EXPECT_EQ(got[0].item<double>(), n * (n + 1) / 2);
  EXPECT_EQ(got[1].item<std::int64_t>(), size());
  EXPECT_TRUE(holds(got[2], Doubles{0, 3 * n, n, 4 * n, 2 * n, 5 * n}));
  EXPECT_EQ(got[3].item<double>(), 1);
  EXPECT_EQ(f(0.0, counting({2, 0}))[4].shape(), (Shape{2 * size(), 0}));
}

TEST_P(Collectives, BlocksMayBeUnevenOrEmpty) {
  const Var block = sx::matrix<double>("block"), whole = sx::matrix<double>("whole");
  const auto f = sx::function({block, whole}, {all_gather(world(), block, whole.shape(0)),
                                               reduce_scatter(world(), whole * (rank() + 1))});
  for (const std::int64_t rows : {0, 1, 2, 7, 12}) {
    const Array all = counting({rows, 3});
    const mpi::Block own = world().block(rows);
    const sx::Outputs got = f(part_of(all, own), all);
    EXPECT_TRUE(matches(got[0], all)) << rows;
    EXPECT_TRUE(matches(got[1], part_of(alone({whole}, {whole * (size() * (size() + 1) / 2)}, {all}), own)))
        << rows;
  }
}

TEST_P(Collectives, ShiftFollowsTheGrid) {
  const Var x = sx::scalar<double>("x");
  for (const bool periodic : {false, true}) {
    const std::array distances{1, -1, 2, 0, -5};
    Vars shifted;
    for (const int distance : distances) shifted.push_back(shift(line(periodic), x, 0, distance));
    const sx::Outputs got = sx::function({x}, shifted)(rank() + 1.0);
    for (std::size_t k = 0; k < distances.size(); ++k) {
      const int source = periodic ? (rank() - distances[k] + 2 * size()) % size() : rank() - distances[k];
      EXPECT_EQ(got[k].item<double>(), source >= 0 && source < size() ? source + 1 : 0) << distances[k];
    }
  }
}

TEST_P(Collectives, AHaloIsThePaddingOfTheWholeArray) {
  const Array whole = counting({9, 7, 2});
  const Var x = sx::tensor(DType::float64, 3), outside = sx::scalar<double>("outside");
  for (const auto& [wraps_rows, wraps_columns] : {std::pair(false, false), {true, false}, {true, true}}) {
    const mpi::Communicator& grid = plane(wraps_rows, wraps_columns);
    const mpi::Block rows = grid.block(9, 0), columns = grid.block(7, 1);
    const auto padded = [&](const Var& u, std::int64_t down, std::int64_t across, bool wraps) {
      const std::vector<std::array<std::int64_t, 2>> widths{{down, down}, {across, across}, {0, 0}};
      return wraps ? pad(u, widths, sx::Edge::wrap) : pad(u - outside, widths) + outside;
    };
    const Var wanted = padded(padded(x, 2, 0, wraps_rows), 0, 1, wraps_columns);
    const Var window =
        part_of(part_of(wanted, {rows.start, rows.count + 4}), {columns.start, columns.count + 2}, 1);
    EXPECT_TRUE(matches(sx::function({x, outside}, with_halos(grid, x, {2, 1}, outside))(
                            part_of(part_of(whole, rows), columns, 1), -3.0),
                        alone({x, outside}, {window}, {whole, Array(-3.0)})));
  }
}

// The arena gives long messages a margin, and reuses their room.
TEST_P(Collectives, LongHalosArriveWholeAtEveryStep) {
  const Array whole = small_integers(DType::float64, {9, 8200});
  const Var x = sx::matrix<double>("x");
  const auto steps = [&](const std::function<Var(const Var&)>& with_border) {
    const auto mixed = [&](const Var& u) {
      const Var p = with_border(u);
      return p(sx::slice(sx::none, -2)) + 2 * p(sx::slice(2, sx::none)) - u;
    };
    return sx::repeat(3, {x}, [&](const Vars& s, const Var&) { return Vars{mixed(mixed(s[0]))}; })[0];
  };
  const mpi::Block rows = line(true).block(9, 0);
  const Var got = steps([](const Var& u) { return with_halo(line(true), u, 1); });
  const Var wanted = steps([](const Var& u) { return pad(u, {{1, 1}, {0, 0}}, sx::Edge::wrap); });
  EXPECT_TRUE(
      matches(sx::function({x}, got)(part_of(whole, rows)), alone({x}, {part_of(wanted, rows)}, {whole})));
}

TEST_P(Collectives, SmallAllReducesThatAreReadyTogetherAreOneMessage) {
  const Var x = sx::vector<double>("x"), large = sx::vector<double>("large");
  const Var first = all_reduce(world(), sx::sum(x)), second = all_reduce(world(), x),
            third = all_reduce(world(), x * x);
  const Doubles ones(5, 1);
  const auto together = sx::function({x}, {first, second, third});
  EXPECT_EQ(messages_in(world(), [&] { EXPECT_TRUE(holds(together(ones)[2], Doubles(5, size()))); }), 1);
  const auto in_turn = sx::function({x}, {all_reduce(world(), x / first), third});
  EXPECT_EQ(messages_in(world(), [&] { EXPECT_TRUE(holds(in_turn(ones)[0], Doubles(5, 0.2), kRounding)); }),
            2);

  const sx::Outputs got =
      sx::function({x, large}, {first, all_reduce(world(), large), second})(ones, Doubles(9000, 2));
  EXPECT_EQ(got[0].item<double>(), 5 * size());
  EXPECT_TRUE(holds(got[1], Doubles(9000, 2 * size())));
  EXPECT_TRUE(holds(got[2], Doubles(5, size())));
}

TEST_P(Collectives, AreBatched) {
  const mpi::Communicator& ranks = line(true);
  const Var x = sx::matrix<double>("x");
  const auto of_one = [&](const Var& v) {
    return Vars{all_reduce(ranks, v),     broadcast(ranks, v),    all_gather(ranks, v),
                reduce_scatter(ranks, v), with_halo(ranks, v, 1), all_reduce(ranks, v, max)};
  };
  Vars rows;
  const Vars first = of_one(x(0)), second = of_one(x(1));
  for (std::size_t k = 0; k < first.size(); ++k) rows.push_back(sx::stack({first[k], second[k]}));
  const Array own = noise({2, 5}, rank());
  const sx::Outputs got = sx::function({x}, sx::vmap([&](const Vars& v) { return of_one(v[0]); }, {x}))(own);
  const sx::Outputs wanted = sx::function({x}, rows, {.flags = "mode=reference"})(own);
  for (std::size_t k = 0; k < first.size(); ++k) EXPECT_TRUE(matches(got[k], wanted[k], kRounding)) << k;
}

TEST_P(Collectives, StreamsSplitByRankAreIndependentAndRepeatable) {
  constexpr int kCount = 20000;
  const sx::RandomStream own = sx::RandomStream(5).split(rank());
  const Var draws = all_gather(world(), own.normal({1, kCount}));
  const auto covariance = sx::function({}, matmul(draws, draws.T()) / kCount);
  const Array first = covariance();
  Doubles identity(std::size_t{1} * size() * size());
  for (int k = 0; k < size(); ++k) identity[k * size() + k] = 1;
  EXPECT_TRUE(holds(first, identity, {.absolute = 0.04}));
  EXPECT_FALSE(matches(covariance(), first));
  own.seed(5);
  EXPECT_TRUE(matches(covariance(), first));
}

TEST_P(Collectives, ServeAPartOfTheWorldAndLeaveItsMessagesAlone) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank() % 2, 0, &half);
  const mpi::Communicator ranks(half);
  int arrived = -1;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&arrived, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, half, &request);
  EXPECT_EQ(sx::eval(all_reduce(ranks, 1)).item<std::int64_t>(), (size() + 1 - rank() % 2) / 2);
  const int sent = 7;
  MPI_Send(&sent, 1, MPI_INT, ranks.rank(), 0, half);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_EQ(arrived, 7);
  MPI_Comm_free(&half);
}

TEST_P(Collectives, TakeTheRouteThatTheGpusAllow) {
  const Var x = sx::vector<float>("x");
  const auto f = sx::function({x}, all_reduce(world(), x));
  const Array own = Array(Floats(1000, 1)).to(sx::current_device());
  const std::int64_t before = world().traffic().nccl_messages, bytes = sx::counters().bytes_to_host;
  const Array got = f(own);
  const char* route = std::getenv("SYMX_GPU_ROUTE");
  const bool on_gpu = GetParam() == "gpu";
  const bool is_direct =
      on_gpu && (route != nullptr ? std::string_view(route) == "nccl" : size() <= sx::gpu_count());
  EXPECT_EQ(world().traffic().nccl_messages - before, is_direct ? 1 : 0);
  EXPECT_EQ(sx::counters().bytes_to_host - bytes, on_gpu && !is_direct ? 4000 : 0);
  EXPECT_EQ(got.device(), on_gpu ? sx::Device::gpu(rank() % sx::gpu_count()) : sx::Device::cpu());
  EXPECT_TRUE(holds(got, Floats(1000, size())));
  // Rank 0 alone stays on the CPU.
  const sx::Flags mixed(rank() == 0 ? "device=cpu" : "");
  EXPECT_TRUE(holds(f(own), Floats(1000, size())));
}

TEST_P(Collectives, AllSucceedOnOneColdCache) {
  int leader = getpid();
  MPI_Bcast(&leader, 1, MPI_INT, 0, MPI_COMM_WORLD);
  const auto folder = std::filesystem::temp_directory_path() / ("symx-ranks-" + std::to_string(leader));
  const Var x = sx::vector<double>("x");
  const auto f =
      sx::function({x}, all_reduce(world(), x * x + leader), {.flags = "cache_dir=" + folder.string()});
  const std::int64_t before = sx::counters().compilations;
  EXPECT_TRUE(holds(f(Doubles(9, 3)), Doubles(9, (9.0 + leader) * size())));
  const Var compiled = all_reduce(world(), sx::constant(Array(sx::counters().compilations - before)));
  EXPECT_EQ(sx::eval(compiled).item<std::int64_t>() > 0, is_compiled());
  if (rank() == 0) std::filesystem::remove_all(folder);
}

TEST(Transport, SendsLongMessagesInPieces) {
  const auto transport = mpi::make_transport(MPI_COMM_WORLD, 4);
  const auto bytes = [](Doubles& values) { return reinterpret_cast<std::byte*>(values.data()); };
  constexpr std::int64_t kCount = 23;
  const auto times = [](int factor) {
    Doubles values(kCount);
    for (int i = 0; i < kCount; ++i) values[i] = factor * i;
    return values;
  };
  Doubles own = times(rank() + 1), got(kCount);
  const Doubles total = times(size() * (size() + 1) / 2);
  transport->all_reduce(bytes(own), bytes(got), kCount, DType::float64, sx::Transport::Combine::sum);
  EXPECT_EQ(got, total);
  transport->broadcast(bytes(own), bytes(got), 8 * kCount, size() - 1);
  EXPECT_EQ(got, times(size()));
  const sx::Transport::Parcel parcel{bytes(own), bytes(got), 8 * kCount, (rank() + size() - 1) % size(),
                                     (rank() + 1) % size()};
  transport->exchange({&parcel, 1});
  EXPECT_EQ(got, times(parcel.from + 1));

  Longs counts, sizes;
  for (int k = 0; k < size(); ++k)
    sizes.push_back(
        8 * counts.emplace_back(sx::block_start(kCount, size(), k + 1) - sx::block_start(kCount, size(), k)));
  Doubles block(counts[rank()]);
  transport->reduce_scatter(bytes(own), bytes(block), counts, DType::float64);
  transport->all_gather(bytes(block), bytes(got), sizes);
  EXPECT_EQ(got, total);
}

}  // namespace
}  // namespace tests
