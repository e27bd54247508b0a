// What the tests on several ranks share. None may return early, since the other ranks would wait for it.
#pragma once

#include <symx/mpi.hpp>

#include <functional>
#include <optional>

#include "support/arrays.hpp"
#include "support/errors.hpp"

namespace tests {

namespace mpi = sx::mpi;
using sx::Vars;

/// The parameter is "reference", "cpu" or "gpu". SYMX_GPU_ROUTE=nccl or staged chooses the route.
class RanksTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  void TearDown() override { flags_.reset(); }

  bool is_compiled() const { return GetParam() != "reference"; }

 private:
  std::optional<sx::Flags> flags_;
};

/// Of all the ranks, as are the next. Each is made once.
const mpi::Communicator& world();
const mpi::Communicator& line(bool periodic);
/// As square as can be.
const mpi::Communicator& plane(bool periodic_rows, bool periodic_columns);

inline int rank() { return world().rank(); }
inline int size() { return world().size(); }

/// In (-1, 1), and the same on every rank.
Array noise(const Shape& shape, std::uint64_t seed = 1);
Array part_of(const Array& whole, mpi::Block block, int axis = 0);
Var part_of(const Var& whole, mpi::Block block, int axis = 0);
/// What one process's interpreter gives.
sx::Outputs alone(const Vars& inputs, const Vars& outputs, const std::vector<Array>& arguments);

inline constexpr Tolerance kRounding{.relative = 1e-11, .absolute = 1e-11};

std::int64_t messages_in(const mpi::Communicator& ranks, const std::function<void()>& action);

}  // namespace tests

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SUITE_ON_RANKS(Suite)                                                     \
  class Suite : public ::tests::RanksTest {};                                     \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values("reference", "cpu", "gpu"), \
                           [](const auto& named) { return named.param; })
// NOLINTEND(bugprone-macro-parentheses)
