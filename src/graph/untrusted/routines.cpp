// What each routine takes for granted of its arrays and its results.
#include <map>

#include "core/shape.hpp"
#include "core/support.hpp"
#include "graph/ir/user_code.hpp"
#include "graph/untrusted/untrusted.hpp"

namespace symx {
namespace {

using enum RoutineSpec::Kind;
using Type = RoutineSpec::Result;
using Types = std::vector<Type>;

struct Form {
  Types arrays;
  Types results;
  std::size_t numbers = 0;
};

/// Of a built-in routine whose first array has this dtype and core.
Form form_of(const RoutineSpec& spec, DType dtype, int rank) {
  const Type first{dtype, rank};
  const Type matrix{dtype, 2};
  const Type values{real_dtype(dtype), 1};
  const Type pivots{DType::int32, 1};
  const Type info{DType::int32, 0};
  const Type flag{DType::boolean, 0};
  switch (spec.kind) {
    case kLu: return {{matrix}, {matrix, pivots, info}};
    case kSolve: return {{matrix, matrix, matrix, pivots, flag}, {matrix}};
    case kInverse: return {{matrix, matrix, pivots, flag}, {matrix}};
    case kTriangular: return {{matrix, matrix}, {matrix}};
    case kCholesky: return {{matrix}, {matrix, info}};
    case kQr: return {{matrix}, {matrix, matrix}};
    case kEigh: return {{matrix}, {matrix, values, info}};
    case kSvd: return {{matrix}, {matrix, values, matrix, info}};
    case kFft: return {{{complex_dtype(dtype), std::clamp(rank, 1, 3)}}, {first}};
    case kRfft: return {{values}, {{complex_dtype(dtype), 1}}};
    case kIrfft: return {{{complex_dtype(dtype), 1}}, {values}};
    case kArgsort: return {{values}, {{DType::int64, 1}}};
    case kConvolve: return {{first, {dtype, std::max(rank, 1)}}, {first}, static_cast<std::size_t>(rank)};
    case kEinsum: {
      Types all = collect(spec.labels, [&](const std::vector<int>& each) {
        return Type{dtype, static_cast<int>(each.size())};
      });
      return {{all.begin(), all.end() - 1}, {all.back()}};
    }
    default: return {Types(spec.scalar->parameters.size(), {dtype, 0}), {{dtype, 0}}};
  }
}

void check_labels(const RoutineSpec& spec) {
  demand(spec.labels.size() > 2, "an einsum lacks labels");
  std::map<int, int> counts;
  for (const std::vector<int>& each : spec.labels) {
    for (const int label : each) {
      demand(std::ranges::count(each, label) == 1, "an einsum repeats a label");
      ++counts[label];
    }
  }
  for (const auto& [label, count] : counts) demand(count > 1, "a label of an einsum stands alone");
}

/// For the routines whose first array decides them.
std::vector<Shape> result_cores(const RoutineSpec& spec, const std::vector<Shape>& cores) {
  const Shape& first = cores[0];
  const std::int64_t n = first[0];
  const std::int64_t least = *std::ranges::min_element(first);
  switch (spec.kind) {
    case kLu: return {first, {n}, {}};
    case kCholesky: return {first, {}};
    case kQr: return {{n, least}, {least, first[1]}};
    case kEigh: return {first, {n}, {}};
    case kSvd: return {{n, least}, {least}, {least, first[1]}, {}};
    case kRfft: return {{n / 2 + 1}};
    default: return {first};
  }
}

Shape einsum_core(const RoutineSpec& spec, const std::vector<Shape>& cores) {
  std::map<int, std::int64_t> extents;
  for (std::size_t k = 0; k < cores.size(); ++k) {
    for (std::size_t axis = 0; axis < cores[k].size(); ++axis) {
      std::int64_t& known = extents.try_emplace(spec.labels[k][axis], 1).first->second;
      if (known == 1) known = cores[k][axis];
    }
  }
  return collect(spec.labels.back(), [&](int label) { return extents.at(label); });
}

}  // namespace

void check_routine_operands(const Routine& routine, const Vars& operands) {
  const RoutineSpec& spec = *routine.spec;
  demand((spec.kind == kUserOp) == (spec.op != nullptr) &&
             (spec.kind == kUserScalar) == (spec.scalar != nullptr),
         "a routine lacks its code, or has another's");
  demand(routine.entry < spec.results.size() && spec.ranks.size() <= operands.size(),
         "a routine lacks operands");
  demand(!spec.nested || spec.kind == kConvolve, "only a convolution is nested");
  Types arrays;
  for (const int rank : spec.ranks) {
    const Var& array = operands[arrays.size()];
    demand(rank >= 0 && rank <= array.rank(), "an array lacks the axes of its core");
    arrays.push_back({array.dtype(), rank});
  }
  std::size_t numbers_start = arrays.size();
  for (const Type& result : spec.results) {
    demand(result.rank >= 0 && result.rank <= kMaxRank, "a result's rank is out of range");
    numbers_start += result.rank;
  }
  std::size_t integers_end = numbers_start;
  if (spec.kind == kUserOp) {
    demand(!spec.op->label || (arrays.size() >= 2 && arrays[1] == Type{DType::boolean, 0} &&
                               spec.results == Types{arrays[1]}),
           "a print has the wrong dtypes or ranks");
    integers_end += spec.op->source.empty() ? 0 : kLaunchNumbers;
    demand(operands.size() >= integers_end, "a routine lacks operands");
  } else {
    demand(!arrays.empty(), "a routine lacks operands");
    if (spec.kind == kEinsum) check_labels(spec);
    const auto [dtype, rank] = arrays[0];
    const Form form = form_of(spec, dtype, rank);
    const bool suits = spec.kind <= kIrfft     ? is_inexact(dtype)
                       : spec.kind == kArgsort ? size_bytes(dtype) >= 4
                                               : spec.kind != kUserScalar || !is_complex(dtype);
    demand(suits && arrays == form.arrays && spec.results == form.results,
           "a routine has the wrong dtypes or ranks");
    integers_end += form.numbers;
    demand(operands.size() == integers_end, "the number of operands is wrong");
  }
  for (std::size_t k = arrays.size(); k < integers_end; ++k)
    demand(operands[k].dtype() == DType::int64 && operands[k].rank() == 0 && node_of(operands[k]).on_host,
           "an extent is no int64 scalar");
}

void check_routine_extents(const Node& node, CallShapes& shapes) {
  const RoutineView routine(node);
  const RoutineSpec& spec = routine.spec;
  const auto value_of = [&](const Var& extent) { return shapes.extent(extent).value(); };
  std::vector<Shape> results;
  for (std::size_t k = 0; k < spec.results.size(); ++k) {
    const Shape& core = results.emplace_back(collect(routine.extents_of_result(k), value_of));
    demand(std::ranges::all_of(core, [](std::int64_t n) { return n >= 0; }), "an extent is negative");
  }
  if (spec.kind >= kUserOp) return;
  std::vector<Shape> cores;
  for (const Var& array : routine.arrays) {
    const Shape whole = values_of(shapes.shape(array));
    cores.emplace_back(std::span(whole.end() - spec.ranks[cores.size()], whole.end()));
  }
  if (spec.kind == kSolve || spec.kind == kInverse) {
    const auto lu = std::span(cores).last(4);
    demand(lu[1] == lu[0] && lu[2][0] == lu[0][0], "the factors do not fit their matrix");
  }
  for (const Var& start : routine.numbers)
    demand(value_of(start) >= -kMaxElements && value_of(start) <= kMaxElements,
           "a window starts too far away");
  const bool fit = spec.kind == kConvolve || (spec.kind == kIrfft    ? cores[0][0] == results[0][0] / 2 + 1
                                              : spec.kind == kEinsum ? results[0] == einsum_core(spec, cores)
                                                                     : results == result_cores(spec, cores));
  demand(fit, "a routine's results do not fit its arrays");
}

}  // namespace symx
