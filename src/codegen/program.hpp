// The result of code generation: source text, and the steps and memory that run it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "codegen/gemm.hpp"
#include "codegen/signature.hpp"
#include "codegen/target.hpp"
#include "graph/routines/call.hpp"

namespace symx {

using BufferId = int;

/// The variables are numbered first, in their order.
struct Buffer {
  enum Role : std::uint8_t { kVariable, kConstant, kResult, kTemporary };
  Role role;
  DType dtype;
  std::int64_t span = 0;  // in elements, from the lowest to the highest
  bool aligned = true;
  bool by_value = false;
  Array constant{};
  bool starts_lowest = true;  // no element lies before the first

  std::int64_t size_bytes() const { return span * symx::size_bytes(dtype); }
};

/// Every argument is one 64-bit word: a buffer's address, or a number in its low bytes.
struct KernelArgument {
  enum Kind : std::uint8_t { kNumber, kAddress, kContents, kMoving, kSteps, kBackwards };
  Kind kind;
  /// The number; the buffer, and for kContents the byte offset in it above bit 32; or an entry of `moving`.
  /// kSteps is how many steps of its loop the launch takes. kBackwards is 1 and 0 by turns, among the
  /// launches that have it.
  std::uint64_t word = 0;
};

struct Launch {
  int kernel = 0;  // the function `k<kernel>` of the source
  std::vector<KernelArgument> arguments;
  Sizes moving;                    // the arguments that depend on where the slices of a call start
  std::int64_t tasks = 1;          // blocks on a GPU
  int threads_per_block = 1;       // on a GPU
  int shared_bytes = 0;            // on a GPU, besides what the kernel declares
  bool overlaps = false;           // it may start early, and waits for the kernel before it by itself
  std::int64_t work = 0;           // in additions
  std::int64_t scratch_bytes = 0;  // for each CPU thread
  bool is_uneven = false;          // its tasks take different times
  std::int64_t tasks_in_row = 1;   // of a Wavefront
};

struct BlasProduct {
  Gemm gemm;
  BufferId a;
  BufferId b;
  BufferId c;
};

struct LibraryCall {
  std::shared_ptr<const RoutineCall> routine;
  std::vector<BufferId> buffers;  // for each core, or -1 if it is empty
  /// A collective's arrays may start so many bytes into their buffers.
  std::vector<std::int64_t> offsets{};
};

/// A user's scalar operation, for one dtype.
struct Formula {
  std::shared_ptr<const ScalarCode> code;
  DType dtype;

  bool operator==(const Formula&) const = default;
};

/// Copies a packed buffer, unless both are the same.
struct Transfer {
  BufferId from;
  BufferId to;
};

/// Kernels leave a bad index in its check's word of this buffer. 0 is never a bad one.
struct Faults {
  /// With kShare, which has no buffer, the ranks learn whether any has failed. Nothing that can fail follows
  /// it.
  enum Action : std::uint8_t { kClear, kReport, kShare };
  Action action;
  BufferId buffer;
};

/// What to say of a bad index.
struct IndexCheck {
  Origin origin;
  std::string complaint;
  /// For a check of anything else, in place of those. Its index is 1 more than a position in `batch`.
  std::optional<Require> requirement{};
  Shape batch{};
};

/// Whether the first element of a buffer is other than 0.
struct Gate {
  BufferId buffer;
  bool value;

  bool operator==(const Gate&) const = default;
};

/// A CPU's loop whose kernels all go down the rows of one grid, which may wrap around.
struct Wavefront {
  std::int64_t rows;
  std::int64_t reach;      // the furthest that a kernel reads from its own row
  std::int64_t row_bytes;  // in all the arrays together
};

struct Instruction;

/// Runs a body once for each step. States swap their buffers' addresses rather than copy.
struct Repeat {
  std::optional<Size> steps;  // if the host knows them
  BufferId count = -1;        // or else where they are, for a loop that is counted
  /// A while loop runs this before each step, and goes on if `condition` is true.
  std::vector<Instruction> test;
  BufferId condition = -1;
  /// On a GPU, the test is rather a part of the body. It sets the first word here when the loop ends, after
  /// which the kernels do nothing, and counts the steps in the second. So the host need only look now and
  /// then.
  BufferId progress = -1;
  BufferId faults = -1;  // to look at as it goes, since a while loop might not end after a check has failed
  std::vector<Instruction> body;
  std::int64_t depth = 1;  // the most steps that one run of the body takes
  std::optional<Wavefront> wavefront;
  std::optional<Origin> with_ranks;  // if it has collectives, so that all must take the same steps
  std::vector<Transfer> rotation;    // after a step, each `to` takes the address that its `from` had
  std::vector<Transfer> results;     // at the end, from the rotated address to the original one
};

/// What the profiler says of a piece of work.
struct Account {
  std::string name;
  std::vector<Origin> origins{};  // that have a line
  std::int64_t bytes = 0;

  void add(const Account& other) {
    origins.insert(origins.end(), other.origins.begin(), other.origins.end());
    bytes += other.bytes;
  }
};

struct Instruction {
  std::variant<Launch, BlasProduct, LibraryCall, Transfer, Faults, Repeat> action;
  std::vector<BufferId> buffers;  // all that it reads or writes, apart from a body's own temporaries
  Account account{};
  std::vector<Gate> gates{};  // the host skips it unless these hold

  /// Itself, or in its loop.
  bool calls_library() const {
    if (const auto* repeat = std::get_if<Repeat>(&action))
      return std::ranges::any_of(repeat->test, &Instruction::calls_library) ||
             std::ranges::any_of(repeat->body, &Instruction::calls_library);
    return std::holds_alternative<LibraryCall>(action) || std::holds_alternative<BlasProduct>(action);
  }

  /// Whether the other ranks wait for it.
  bool communicates() const {
    if (const auto* call = std::get_if<LibraryCall>(&action))
      return call->routine->kind() == RoutineSpec::kCollective;
    if (const auto* repeat = std::get_if<Repeat>(&action)) return repeat->with_ranks.has_value();
    return std::holds_alternative<Faults>(action) && std::get<Faults>(action).action == Faults::kShare;
  }
};

struct Program {
  struct Result {
    DType dtype;
    Shape shape;
    BufferId buffer;  // a variable's if the result overwrites it
  };

  std::vector<Buffer> buffers;
  std::vector<Instruction> steps;
  std::vector<Result> results;
  std::vector<IndexCheck> checks;
  std::vector<Formula> formulas;
  std::vector<std::size_t> kernel_starts;  // in the source, after the prelude
  std::vector<int> shared_bytes;           // of each kernel, as in Launch
  std::string source;                      // empty if there are no kernels
  std::string explanation;                 // if it was asked for
};

enum class Explain { no, yes };
/// A pure function: the same arguments give the same text. Throws the user's shape errors.
Program generate(const Graph& graph, const Signature& signature, const Target& target,
                 Explain explain = Explain::no);
/// The fused graph for Graphviz, with a cluster for each group.
std::string draw_fusion(const Graph& graph, const Signature& signature, const Target& target);

}  // namespace symx
