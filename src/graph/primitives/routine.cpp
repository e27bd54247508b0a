// The rules of routines.
#include <map>

#include "core/array.hpp"
#include "core/support.hpp"
#include "graph/ir/shape_scope.hpp"
#include "graph/ir/user_code.hpp"
#include "graph/ranks/collective.hpp"
#include "graph/routines/call.hpp"

namespace symx {
namespace {

using enum RoutineSpec::Kind;

Sizes core_of(const RoutineView& routine, std::size_t k, const ShapeScope& scope) {
  const Sizes whole = scope.shape(routine.arrays[k]);
  return {whole.end() - routine.spec.ranks[k], whole.end()};
}

void check_system(const RoutineView& routine, ShapeScope& scope) {
  const std::size_t k = routine.spec.kind == kSolve || routine.spec.kind == kTriangular ? 1 : 0;
  const Sizes matrix = core_of(routine, k, scope);
  if (!scope.unify(matrix[0], matrix[1]))
    fail_at<ShapeError>(routine.node.origin, "{} is not square.", scope.mention(routine.arrays[k]));
  if (const Size rows = core_of(routine, 0, scope)[0]; !scope.unify(matrix[0], rows)) {
    fail_at<ShapeError>(routine.node.origin, "{} needs a right side of {} rows, but {} has {}.",
                        scope.mention(routine.arrays[k]), matrix[0].value(), scope.mention(routine.arrays[0]),
                        rows.value());
  }
}

void check_labels(const RoutineView& routine, ShapeScope& scope) {
  std::map<int, std::pair<Size, std::size_t>> known;  // with the array that it was found in
  for (std::size_t k = 0; k < routine.arrays.size(); ++k) {
    const Sizes core = core_of(routine, k, scope);
    for (std::size_t axis = 0; axis < core.size(); ++axis) {
      if (core[axis].is(1) || !core[axis].is_known()) continue;
      const int label = routine.spec.labels[k][axis];
      const auto& [extent, other] = known.try_emplace(label, core[axis], k).first->second;
      if (scope.unify(extent, core[axis])) continue;
      fail_at<ShapeError>(routine.node.origin, "'{}' is {} in {}, but {} in {}.",
                          label >= 'A' ? std::string(1, static_cast<char>(label)) : "...", extent.value(),
                          scope.mention(routine.arrays[other]), core[axis].value(),
                          scope.mention(routine.arrays[k]));
    }
  }
}

void check_nesting(const RoutineView& routine, ShapeScope& scope) {
  const Sizes a = core_of(routine, 0, scope);
  const Sizes b = core_of(routine, 1, scope);
  const auto may_fit = [](const Size& x, const Size& y) {
    return !x.is_known() || !y.is_known() || x.value() <= y.value();
  };
  if (std::equal(a.begin(), a.end(), b.begin(), may_fit) ||
      std::equal(b.begin(), b.end(), a.begin(), may_fit))
    return;
  fail_at<ShapeError>(
      routine.node.origin,
      "for Overlap::valid, one of {} and {} must be at least as large as the other on every axis.",
      scope.mention(routine.arrays[0]), scope.mention(routine.arrays[1]));
}

void check_cores(const RoutineView& routine, ShapeScope& scope) {
  const RoutineSpec::Kind kind = routine.spec.kind;
  if (kind <= kCholesky || kind == kEigh) check_system(routine, scope);
  if (kind == kEinsum) check_labels(routine, scope);
  if (routine.spec.nested) check_nesting(routine, scope);
  if (kind == kIrfft && scope.extent(routine.extents_of_result(0)[0]).is(0))
    fail_at<ValueError>(routine.node.origin, "the length must be 1 or more.");
  for (std::size_t k = 0; k < routine.arrays.size() && contains(std::array{kFft, kRfft, kConvolve}, kind);
       ++k) {
    if (contains(core_of(routine, k, scope), Size(0)))
      fail_at<ValueError>(routine.node.origin, "{} has an empty axis to work along.",
                          scope.mention(routine.arrays[k]));
  }
}

}  // namespace

std::string RoutineSpec::name() const {
  constexpr std::array kNames{"lu",  "solve", "inv",   "solve_triangular", "cholesky", "qr",    "eigh", "svd",
                              "fft", "rfft",  "irfft", "argsort",          "convolve", "einsum"};
  return op ? op->name : scalar ? scalar->name : collective ? collective->name() : kNames.at(kind);
}

std::size_t RoutineSpec::differentiated() const {
  return kind == kLu || kind == kArgsort ? 0 : kind == kSolve ? 2 : kind == kInverse ? 1 : ranks.size();
}

std::string Routine::name() const {
  return spec->name() + (spec->adjoint ? "_adjoint" : "") +
         (spec->results.size() > 1 ? fmt::format("[{}]", entry) : "");
}

Sizes Routine::shape(const Node& node, ShapeScope& scope) const {
  const RoutineView routine(node);
  if (!spec->is_bare) check_cores(routine, scope);
  for (const Var& number : routine.numbers) {
    if (!node_of(number).on_host)
      fail_at<ValueError>(node.origin, "{} must be a scalar that follows from shapes and scalar inputs.",
                          describe(number));
  }
  Sizes result;
  for (std::size_t k = 0; k < routine.arrays.size(); ++k) {
    const Sizes whole = scope.shape(routine.arrays[k]);
    const Sizes own(whole.begin(), whole.end() - spec->ranks[k]);
    const std::optional<Sizes> batch = scope.broadcast(result, own);
    if (!batch) {
      fail_at<ShapeError>(node.origin, "the {} {} and {} do not broadcast.",
                          spec->scalar ? "shapes" : "batch axes", shape_text(result), shape_text(own));
    }
    result = *batch;
  }
  for (const Var& extent : routine.extents_of_result(entry)) {
    const Size& size = result.emplace_back(scope.extent(extent));
    if (size.is_known() && size.value() < 0)
      fail_at<ValueError>(node.origin, "an extent must not be negative, but is {}.", size.value());
  }
  return result;
}

Array Routine::evaluate(Values operands, const Node& node, ShapeScope& scope) const {
  if (spec->scalar) return spec->scalar->evaluate(spec->scalar, operands);
  const RoutineCall call(node, scope);
  prepare_on_host(call);
  std::vector<Array> arrays =
      collect(operands, [](const Array& x) { return packed_copy(view_of(x), x.dtype()); });
  for (std::size_t k = 0; k < spec->results.size(); ++k) {
    const RoutineCall::Core& core = call.result(k);
    arrays.push_back(k == 0 && call.works_in_place() ? arrays[0]
                                                     : allocate(core.dtype, {call.count * core.size()}));
  }
  if (call.count > 0) run_on_host(call, collect(arrays, [](const Array& x) { return view_of(x).data; }), 1);
  const Shape shape = values_of(scope.infer(node));
  return restride(arrays[operands.size() + entry], shape, row_major_strides(shape));
}

RoutineView::RoutineView(const Node& routine)
    : node(routine),
      spec(*routine.as<Routine>()->spec),
      entry(routine.as<Routine>()->entry),
      arrays(routine.operands.first(spec.ranks.size())),
      numbers(routine.operands.subspan(arrays.size())) {
  for (const RoutineSpec::Result& result : spec.results) numbers = numbers.subspan(result.rank);
  for (std::size_t k = 0; k < arrays.size(); ++k)
    batch_rank = std::max(batch_rank, arrays[k].rank() - spec.ranks[k]);
}

std::span<const Var> RoutineView::extents_of_result(std::size_t k) const {
  std::size_t first = arrays.size();
  for (std::size_t before = 0; before < k; ++before) first += spec.results[before].rank;
  return node.operands.subspan(first, spec.results[k].rank);
}

Vars RoutineView::batch_of(const Var& result) {
  Vars extents;
  for (int axis = 0, rank = RoutineView(node_of(result)).batch_rank; axis < rank; ++axis)
    extents.push_back(result.shape(axis));
  return extents;
}

Vars RoutineView::results() const {
  Vars nodes;
  for (std::size_t k = 0; k < spec.results.size(); ++k)
    nodes.push_back(make_node(Routine{node.as<Routine>()->spec, k}, node.copy_of_operands()));
  return nodes;
}

Var RoutineView::with_arrays(const Vars& others) const {
  return make_node(node.primitive, concatenated(others, node.operands.subspan(arrays.size())));
}

Vars make_routine(RoutineSpec spec, const Vars& arrays, const std::vector<CoreType>& results,
                  const Vars& numbers) {
  Vars operands = arrays;
  spec.results.clear();
  for (const auto& [dtype, extents] : results) {
    spec.results.push_back({dtype, static_cast<int>(extents.size())});
    operands = concatenated(std::move(operands), extents);
  }
  const auto shared = std::make_shared<const RoutineSpec>(std::move(spec));
  Vars nodes;
  for (std::size_t k = 0; k < results.size(); ++k)
    nodes.push_back(make_node(Routine{shared, k}, concatenated(operands, numbers)));
  return nodes;
}

}  // namespace symx
