// Random programs on a matrix whose rows are dealt out give what one process gets from the whole of it.
#include <cstdlib>

#include "mpi/fixture.hpp"

namespace tests {
namespace {

using sx::none;
using sx::slice;

SUITE_ON_RANKS(RandomPrograms);

/// Builds the same program for a block, or for the whole.
class Writer {
 public:
  Writer(std::uint64_t seed, const mpi::Communicator* ranks, bool wraps, std::int64_t rows)
      : random_(seed),
        ranks_(ranks),
        wraps_(wraps),
        rows_(rows),
        own_(ranks ? ranks->block(rows) : mpi::Block{0, rows}) {}

  Var steps(Var x, int depth) {
    for (int left = random_.between(1, 3); left > 0; --left) x = step(x, depth);
    return x;
  }

 private:
  Var total(const Var& x) const { return ranks_ ? all_reduce(*ranks_, sum(x, 0)) : sum(x, 0); }
  Var greatest(const Var& x) const {
    return ranks_ ? all_reduce(*ranks_, max(x, sx::Axes(0)), mpi::Reduction::max) : max(x, sx::Axes(0));
  }

  Var stencil(const Var& x) const {
    const std::vector<std::array<std::int64_t, 2>> widths{{1, 1}, {0, 0}};
    const Var p =
        ranks_ ? with_halo(*ranks_, x, 1) : pad(x, widths, wraps_ ? sx::Edge::wrap : sx::Edge::zero);
    return 0.5 * p(slice(none, -2)) - 0.4 * p(slice(2, none)) * x;
  }

  Var mixed(const Var& x, bool by_gathering) {
    const Var weights = sx::constant(noise({rows_, rows_}, random_.between(0, 99))) / rows_;
    if (ranks_ == nullptr) return matmul(weights, x);
    return by_gathering ? matmul(part_of(weights, own_), all_gather(*ranks_, x, rows_))
                        : reduce_scatter(*ranks_, matmul(part_of(weights, own_, 1), x));
  }

  /// Only rank 0 takes the first branch.
  Var branched(const Var& x, int depth) {
    const Var first = steps(x, depth), second = steps(x, depth);
    if (ranks_ != nullptr) return ifelse((sum(x) < kInf) & (rank() == 0), first, second);
    return where(expand_dims(sx::arange(rows_), 1) < (rows_ + size() - 1) / size(), first, second);
  }

  Var step(const Var& x, int depth) {
    const auto body = [&](const Vars& s, const Var&) {
      return Vars{0.5 * s[0] + 0.3 * steps(s[0], depth - 1) * cos(x)};
    };
    switch (random_.between(0, depth > 0 ? 10 : 6)) {
      case 0: return sin(x) * 1.5;
      case 1: return x - total(x * x) / rows_ + 0.1 * total(x);
      case 2: return x * cos(greatest(x));
      case 3: return stencil(x);
      case 4: return x + mixed(x, true);
      case 5: return x + mixed(x, false);
      case 6: return x * tanh(ranks_ ? broadcast(*ranks_, x(-1), size() - 1) : x(-1));
      case 7: return branched(x, depth - 1);
      case 8: return sx::repeat(random_.between(0, 6), {x}, body)[0];
      case 9:
        return mean(sx::scan_n(random_.between(1, 5), {x},
                               [&](const Vars& s, const Var& i) {
                                 const Vars next = body(s, i);
                                 return sx::Step{next, next};
                               })
                        .outputs[0],
                    0);
      default:
        return sx::while_loop(
            {x, sx::constant(Array(0.0))}, [](const Vars& s) { return s[1] < 2.5; },
            [&](const Vars& s) {
              return Vars{body(s, s[1])[0], s[1] + 1 + square(tanh(sum(total(s[0])))) / 2};
            })[0];
    }
  }

  Random random_;
  const mpi::Communicator* ranks_;
  bool wraps_;
  std::int64_t rows_;
  mpi::Block own_;
};

int number_in(const char* variable, int otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoi(text) : otherwise;
}

TEST_P(RandomPrograms, GiveTheSingleProcessAnswerWithTheirDerivatives) {
  const int first = number_in("SYMX_RANDOM_SEED", is_compiled() ? 10 * size() : 100);
  const int end = first + number_in("SYMX_RANDOM_GRAPHS", is_compiled() ? 3 : 25);
  for (int seed = first; seed < end; ++seed) {
    const bool wraps = seed % 2 == 0;
    const std::int64_t rows = size() + Random(seed).between(0, 9);
    const Var x = sx::matrix<double>("x"), v = sx::matrix<double>("v");
    const auto outputs_on = [&](const mpi::Communicator* ranks) {
      const Var y = Writer(seed, ranks, wraps, rows).steps(x, seed % 4 == 0 ? 2 : 1);
      const Var gradient = grad(sum(y * y * v), x);
      Vars outputs{y, gradient};
      if (seed % 4 == 1) outputs.push_back(sx::jvp({y}, {x}, {v})[0]);
      if (seed % 4 == 2) outputs.push_back(sx::jvp({gradient}, {x}, {v})[0]);
      if (seed % 4 == 3) outputs.push_back(grad(sum(gradient * v), x));
      return outputs;
    };
    const Array at = noise({rows, 2}, seed), along = noise({rows, 2}, seed + 1);
    const mpi::Block own = world().block(rows);
    const sx::Outputs wanted = alone({x, v}, outputs_on(nullptr), {at, along});
    const auto f =
        sx::function({x, v}, outputs_on(&line(wraps)), {.flags = seed % 3 == 0 ? "tape_bytes=200" : ""});
    const sx::Outputs got = f(part_of(at, own), part_of(along, own));
    for (std::size_t k = 0; k < got.count(); ++k)
      EXPECT_TRUE(matches(got[k], part_of(wanted[k], own), {.relative = 1e-9, .absolute = 1e-9}))
          << "seed " << seed << ", output " << k;
  }
}

}  // namespace
}  // namespace tests
