// The user's own operation on whole arrays.
#include "core/support.hpp"
#include "graph/ir/user_code.hpp"
#include "graph/ops/build.hpp"

namespace symx {
namespace {

/// Three for the grid, three for the block, the shared bytes, and the kernel's own.
Vars launch_numbers(const CustomOp::Cuda& cuda) {
  if (cuda.kernel.empty()) reject<ValueError>("the CUDA source needs the name of its kernel.");
  Vars numbers;
  for (const Vars& extents : {cuda.grid, cuda.block}) {
    if (extents.empty() || extents.size() > 3)
      reject<ValueError>("a grid or a block has one to three extents, not {}.", extents.size());
    numbers = concatenated(numbers, collect(extents, as_extent), Vars(3 - extents.size(), integer(1)));
  }
  numbers.push_back(as_extent(cuda.shared_bytes));
  return concatenated(numbers, collect(cuda.numbers, as_strong));
}

}  // namespace

Vars custom_op(const CustomOp& op, const Vars& inputs, Location location) {
  const std::string name = op.name.empty() ? "custom_op" : op.name;
  const OriginScope scope(lasting_name(name), location);
  if (op.results.empty()) reject<ValueError>("it has no results.");
  if (!op.host && op.cuda.source.empty())
    reject<ValueError>("it has neither a host function nor CUDA source.");
  const Vars arrays = collect(inputs, as_strong);
  return make_routine(
      {.kind = RoutineSpec::kUserOp,
       .ranks = collect(arrays, [](const Var& x) { return x.rank(); }),
       .op = std::make_shared<UserOp>(UserOp{name, op.host, op.cuda.source, op.cuda.kernel, op.jvp, op.vjp})},
      arrays,
      collect(op.results,
              [](const CustomOp::Result& result) {
                return CoreType{result.dtype, collect(result.shape, as_extent)};
              }),
      op.cuda.source.empty() ? Vars() : launch_numbers(op.cuda));
}

}  // namespace symx
