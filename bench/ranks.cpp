// Under mpirun: times the collectives against the same exchanges in plain MPI, and a solver on one rank
// against the same work for each of all. The contenders take turns.
#include <symx/mpi.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <stdexcept>
#include <thread>

#include "harness.hpp"

namespace sx = symx;
namespace mpi = symx::mpi;
using sx::Var;
using sx::Vars;

namespace {

using Action = std::function<void()>;

struct Ring {
  explicit Ring(MPI_Comm members) : plain(make(members)), ranks(plain) {
    MPI_Cart_shift(plain, 0, 1, &before, &after);
  }

  static MPI_Comm make(MPI_Comm members) {
    int size = 0;
    const int periodic = 1;
    MPI_Comm ring = MPI_COMM_NULL;
    MPI_Comm_size(members, &size);
    MPI_Cart_create(members, 1, &size, &periodic, 0, &ring);
    return ring;
  }

  MPI_Comm plain;
  mpi::Communicator ranks;
  int before = 0, after = 0;
};

/// Ranks that are idle sleep here, and so leave their cores alone.
void wait_for_all() {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;)
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  MPI_Barrier(MPI_COMM_WORLD);
}

/// The median time of each, on the slowest rank.
std::array<double, 2> race(int rounds, int calls, const std::array<Action, 2>& contenders) {
  std::array<std::vector<double>, 2> times;
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t k = 0; k < 2; ++k) {
      double seconds = bench::mean_seconds(calls, contenders[k], sx::synchronize);
      wait_for_all();
      MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
      times[k].push_back(seconds);
    }
  }
  return {bench::median(times[0]), bench::median(times[1])};
}

/// Both write their result into memory that is there already. Plain MPI's is always the host's.
void compare(const Ring& ring, const char* name, const sx::Shape& shape,
             const std::function<Var(const Var&)>& formula,
             const std::function<void(const double*, double*)>& plain) {
  const sx::Array on_host = bench::uniform<double>(ring.ranks.rank(), -1, 1, shape),
                  in = bench::to_device({on_host})[0];
  const Var x = bench::inputs_like({in})[0];
  const sx::Function f = sx::function({x}, formula(x));
  const sx::Array out = f(in), wanted = sx::Array::zeros(out.shape(), sx::DType::float64);
  const auto [own, theirs] = race(
      61, 10, {[&] { f.into({out}, in); }, [&] { plain(on_host.data<double>(), wanted.data<double>()); }});
  const auto is_near = [](double a, double b) { return std::abs(a - b) < 1e-12; };
  if (!std::ranges::equal(out.to_vector<double>(), wanted.to_vector<double>(), is_near))
    throw std::runtime_error(std::string("the results of ") + name + " differ");
  if (ring.ranks.rank() == 0)
    std::printf("%-28s%12.1f%12.1f%12.2f\n", name, own * 1e6, theirs * 1e6, own / theirs);
}

constexpr int kCount = 1 << 17;

void pass(const Ring& ring, const double* x, int to, double* y, int from) {
  MPI_Sendrecv(x, kCount, MPI_DOUBLE, to, 0, y, kCount, MPI_DOUBLE, from, 0, ring.plain, MPI_STATUS_IGNORE);
}

/// First the exchange alone, of which only two numbers are read. The stencil then adds a pass over 16 MiB.
void compare_halos(const Ring& ring) {
  constexpr std::ptrdiff_t kRow = kCount, kRows = 8;
  // Half a page from where the block's rows start, which is the quickest place. Where malloc put them, Zen 3
  // took up to seven times as long.
  constexpr std::ptrdiff_t kPage = 4096 / sizeof(double);
  std::vector<double> room(2 * kRow + 2 * kPage);
  const auto in_page = std::bit_cast<std::uintptr_t>(room.data()) / sizeof(double) % kPage;
  double *const above = &room[kPage + kPage / 2 - in_page], *const below = above + kRow;
  const auto exchange = [&](const double* x) {
    pass(ring, x + (kRows - 1) * kRow, ring.after, above, ring.before);
    pass(ring, x, ring.before, below, ring.after);
  };
  const auto corners = [&](const Var& x) {
    return with_halo(ring.ranks, x, 1)(sx::slice(0, sx::none, kRows + 1), -1);
  };
  compare(ring, "with_halo", {kRows, kCount}, corners, [&](const double* x, double* y) {
    exchange(x);
    y[0] = above[kRow - 1];
    y[1] = below[kRow - 1];
  });
  const auto stencil = [&](const Var& x) {
    const Var p = with_halo(ring.ranks, x, 1);
    return p(sx::slice(sx::none, -2)) + p(sx::slice(2, sx::none)) - 2 * x;
  };
  compare(ring, "with_halo and a stencil", {kRows, kCount}, stencil, [&](const double* x, double* y) {
    exchange(x);
    for (int i = 0; i < kRows; ++i, x += kRow, y += kRow) {
      const double *up = i > 0 ? x - kRow : above, *down = i + 1 < kRows ? x + kRow : below;
      for (int j = 0; j < kCount; ++j) y[j] = up[j] + down[j] - 2 * x[j];
    }
  });
}

void compare_exchanges(const Ring& ring) {
  const mpi::Communicator& ranks = ring.ranks;
  if (ranks.rank() == 0)
    std::printf("%-28s%12s%12s%12s\n", "messages of 1 MiB", "symx, us", "MPI, us", "symx/MPI");
  const auto all_reduce_of = [&](const char* name, int count) {
    compare(
        ring, name, {count}, [&](const Var& x) { return all_reduce(ranks, x); },
        [&](const double* x, double* y) { MPI_Allreduce(x, y, count, MPI_DOUBLE, MPI_SUM, ring.plain); });
  };
  all_reduce_of("all_reduce", kCount);
  const std::vector counts(ranks.size(), kCount);
  compare(
      ring, "broadcast", {kCount}, [&](const Var& x) { return broadcast(ranks, x); },
      [&](const double* x, double* y) {
        MPI_Bcast(ranks.rank() == 0 ? const_cast<double*>(x) : y, kCount, MPI_DOUBLE, 0, ring.plain);
        if (ranks.rank() == 0) std::copy_n(x, kCount, y);
      });
  compare(
      ring, "all_gather", {kCount}, [&](const Var& x) { return all_gather(ranks, x); },
      [&](const double* x, double* y) {
        MPI_Allgather(x, kCount, MPI_DOUBLE, y, kCount, MPI_DOUBLE, ring.plain);
      });
  compare(
      ring, "reduce_scatter", {ranks.size() * kCount}, [&](const Var& x) { return reduce_scatter(ranks, x); },
      [&](const double* x, double* y) {
        MPI_Reduce_scatter(x, y, counts.data(), MPI_DOUBLE, MPI_SUM, ring.plain);
      });
  compare(
      ring, "shift", {kCount}, [&](const Var& x) { return shift(ranks, x, 0); },
      [&](const double* x, double* y) { pass(ring, x, ring.after, y, ring.before); });
  compare_halos(ring);
  all_reduce_of("all_reduce of one number", 1);
}

/// `p` is u with a border.
Var laplacian_within(const Var& p, const Var& u) {
  const auto before = sx::slice(sx::none, -2), middle = sx::slice(1, -1), after = sx::slice(2, sx::none);
  return p(before, middle) + p(after, middle) + p(middle, before) + p(middle, after) - 4 * u;
}

Var laplacian(const mpi::Communicator& ranks, const Var& u) {
  const std::vector<std::array<std::int64_t, 2>> columns{{0, 0}, {1, 1}};
  return laplacian_within(pad(with_halo(ranks, u, 1), columns), u);
}

constexpr int kSteps = 40;

Var heat(const mpi::Communicator& ranks, const Var& u) {
  return sx::repeat(kSteps, {u},
                    [&](const Vars& s, const Var&) { return Vars{s[0] + 0.2 * laplacian(ranks, s[0])}; })[0];
}

/// Each step spoils one more row of the halo.
Var heat_by_wide_halos(const mpi::Communicator& ranks, const Var& u) {
  constexpr int kWidth = 10;
  const auto step = [](const Vars& s, const Var&) {
    return Vars{s[0] + 0.2 * laplacian_within(pad(s[0], 1), s[0])};
  };
  return sx::repeat(kSteps / kWidth, {u}, [&](const Vars& s, const Var&) {
    return Vars{sx::repeat(kWidth, {with_halo(ranks, s[0], kWidth)}, step)[0](sx::slice(kWidth, -kWidth))};
  })[0];
}

Var conjugate_gradients(const mpi::Communicator& ranks, const Var& b) {
  const auto dot = [&](const Var& u, const Var& v) { return all_reduce(ranks, sum(u * v)); };
  return sx::repeat(kSteps, {zeros_like(b), b, b, dot(b, b)}, [&](const Vars& s, const Var&) {
    const Var q = -laplacian(ranks, s[2]), alpha = s[3] / dot(s[2], q), r = s[1] - alpha * q,
              norm = dot(r, r);
    return Vars{s[0] + alpha * s[2], r, r + norm / s[3] * s[2], norm};
  })[0];
}

/// Every rank has the same block, so on a ring each must get the lone rank's answer.
void scale(const Ring& all, const Ring& lone, const char* name, std::int64_t side,
           Var (*solver)(const mpi::Communicator&, const Var&)) {
  const sx::Array in = bench::to_device(bench::units<double>({{side, side}}))[0];
  const Var u = sx::matrix<double>("u");
  const sx::Function together = sx::function({u}, solver(all.ranks, u)),
                     alone = sx::function({u}, solver(lone.ranks, u));
  const Var got = sx::constant(together(in)), wanted = sx::constant(alone(in));
  if (!sx::eval(max(abs(got - wanted)) <= 1e-8 * max(abs(wanted))).item<bool>())
    throw std::runtime_error(std::string("the results of ") + name + " differ");
  const bool is_first = all.ranks.rank() == 0;
  const auto [one, many] = race(9, 1,
                                {[&] {
                                   if (is_first) alone(in);
                                 },
                                 [&] { together(in); }});
  if (is_first)
    std::printf("%-20s%8d%12.1f%12.1f%12.2f\n", name, static_cast<int>(side), one * 1e6 / kSteps,
                many * 1e6 / kSteps, one / many);
}

}  // namespace

int main(int argc, char** argv) try {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const Ring all(MPI_COMM_WORLD), lone(MPI_COMM_SELF);
  compare_exchanges(all);
  if (all.ranks.rank() == 0)
    std::printf("\n%-20s%8s%12s%8d, us%12s\n", "a step, on ranks", "side", "1, us", all.ranks.size(),
                "efficiency");
  for (const std::int64_t side : {256, 1024}) {
    scale(all, lone, "heat", side, heat);
    scale(all, lone, "heat, by wide halos", side, heat_by_wide_halos);
    scale(all, lone, "conjugate gradients", side, conjugate_gradients);
  }
  MPI_Finalize();
} catch (const std::exception& error) {
  std::fprintf(stderr, "ranks: %s\n", error.what());
  return 1;
}
