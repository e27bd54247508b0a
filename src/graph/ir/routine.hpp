// The primitive for work on whole matrices and signals: that of a library, or of the user's own code.
//
// Each array is a batch of *cores*, which are its last axes. The batch axes broadcast. A routine with several
// results has a node for each, all with the same operands, and the planner makes one call for them.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graph/ir/primitives.hpp"

namespace symx {

struct Collective;
struct UserOp;
namespace detail {
struct ScalarCode;
}
using detail::ScalarCode;

struct RoutineSpec {
  /// Each with its arrays and its results. An `info` is an int32, and 0 for success.
  enum Kind : std::uint8_t {
    kLu,          // a: factors, pivots, info. They are LAPACK's, and have no derivative.
    kSolve,       // b, a, factors, pivots, whether a is regular: x, which is NaN if it is not
    kInverse,     // the same without b
    kTriangular,  // b, a: x
    kCholesky,    // a: l, info
    kQr,          // a: q, r
    kEigh,        // a: vectors, values, info
    kSvd,         // a: u, s, vh, info
    kFft,         // x: its transform over the whole core
    kRfft,        // x: the first half of that
    kIrfft,       // such a half: x times its length
    kArgsort,     // x: positions
    kConvolve,    // two arrays: part of their full convolution, which starts where the numbers say
    kEinsum,      // any arrays, each of whose labels is another's or the result's too
    kUserOp,      // its numbers are the grid, the block, the shared bytes and the kernel's own
    kUserScalar,
    kCollective,  // graph/ranks/collective.hpp lays it out
  };
  struct Result {
    DType dtype;
    int rank;

    bool operator==(const Result&) const = default;
  };

  Kind kind;
  std::vector<int> ranks{};  // of the arrays' cores
  std::vector<Result> results{};
  bool adjoint = false;  // solves with the conjugate transpose, or transforms backwards
  bool lower = false;
  bool scaled = false;       // a transform is divided by its size
  bool values_only = false;  // of a bare eigh or svd
  bool inverts = false;      // the b of a bare solve is the identity
  /// It is a call just as the library takes it. graph/routines/call.hpp says what that changes.
  bool is_bare = false;
  bool nested = false;                     // one array of a convolution must fit within the other
  std::vector<std::vector<int>> labels{};  // of each array, and then of the result
  std::shared_ptr<const UserOp> op{};
  std::shared_ptr<const ScalarCode> scalar{};
  std::shared_ptr<const Collective> collective{};

  std::string name() const;
  /// How many of the first arrays a derivative passes through.
  std::size_t differentiated() const;
  /// Whether it is a built-in one whose derivative depends on its arrays.
  bool is_nonlinear() const {
    return (kind >= kSolve && kind <= kSvd) || kind == kConvolve || kind == kEinsum;
  }
  bool operator==(const RoutineSpec&) const = default;
};

/// The numbers of a user's CUDA kernel that come before its own: the grid, the block and the shared bytes.
inline constexpr std::size_t kLaunchNumbers = 7;

/// Operands: the arrays, the extents of every result's core, and any other numbers that the host must know.
struct Routine {
  std::shared_ptr<const RoutineSpec> spec;
  std::size_t entry;

  std::string name() const;
  DType dtype(const Vars& /*operands*/) const { return spec->results[entry].dtype; }
  Sizes shape(const Node& node, ShapeScope& scope) const;
  /// Only for one that is bare, or a user's scalar operation.
  Array evaluate(Values operands, const Node& node, ShapeScope& scope) const;
  bool operator==(const Routine& other) const { return entry == other.entry && *spec == *other.spec; }
};

/// The operands of a Routine node.
struct RoutineView {
  explicit RoutineView(const Node& routine);

  std::span<const Var> extents_of_result(std::size_t k) const;
  /// The extents of the batch axes, after broadcasting.
  static Vars batch_of(const Var& result);
  /// A node for each result.
  Vars results() const;
  /// This result, were these the arrays.
  Var with_arrays(const Vars& others) const;

  const Node& node;
  const RoutineSpec& spec;
  std::size_t entry;
  int batch_rank = 0;
  std::span<const Var> arrays;
  std::span<const Var> numbers;
};

struct CoreType {
  DType dtype;
  Vars extents;
};
/// Sets `spec.results`, and returns a node for each.
Vars make_routine(RoutineSpec spec, const Vars& arrays, const std::vector<CoreType>& results,
                  const Vars& numbers = {});

}  // namespace symx
