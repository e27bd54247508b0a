// The names that a saved function has for the values of enumerations.
#include "runtime/io/saved_schema.hpp"

namespace symx::saved {
namespace {

/// For those that have names already, which are then fixed too.
template <class E, class F>
Spellings<E> up_to(E last, const F& name_of) {
  Spellings<E> all;
  for (int k = 0; k <= static_cast<int>(last); ++k)
    all.emplace_back(static_cast<E>(k), name_of(static_cast<E>(k)));
  return all;
}

Spellings<DType> list(DType /*any*/) {
  return up_to(DType::complex128, [](DType dtype) { return to_string(dtype); });
}
Spellings<Op> list(Op /*any*/) {
  return up_to(Op::cast, [](Op op) { return info(op).name; });
}
Spellings<Reducer> list(Reducer /*any*/) {
  return up_to(Reducer::argmin, [](Reducer reducer) { return to_string(reducer); });
}
Spellings<Edge> list(Edge /*any*/) {
  using enum Edge;
  return {{zero, "zero"}, {nearest, "nearest"}, {reflect, "reflect"}, {wrap, "wrap"}};
}
Spellings<Repeats> list(Repeats /*any*/) {
  using enum Repeats;
  return {{never, "never"}, {in_any_order, "in_any_order"}, {in_order, "in_order"}};
}
Spellings<Normalize::Kind> list(Normalize::Kind /*any*/) {
  using enum Normalize::Kind;
  return {{kLogSumExp, "logsumexp"}, {kSoftmax, "softmax"}, {kLogSoftmax, "log_softmax"}};
}
Spellings<RoutineSpec::Kind> list(RoutineSpec::Kind /*any*/) {
  return up_to(RoutineSpec::kUserScalar, [](RoutineSpec::Kind kind) {
    return kind == RoutineSpec::kUserOp       ? "custom_op"
           : kind == RoutineSpec::kUserScalar ? "custom_scalar"
                                              : RoutineSpec{kind}.name();
  });
}

}  // namespace

template <class E>
const Spellings<E>& spellings() {
  static const auto* const kAll = new Spellings<E>(list(E{}));
  return *kAll;
}

template const Spellings<DType>& spellings();
template const Spellings<Op>& spellings();
template const Spellings<Reducer>& spellings();
template const Spellings<Edge>& spellings();
template const Spellings<Repeats>& spellings();
template const Spellings<Normalize::Kind>& spellings();
template const Spellings<RoutineSpec::Kind>& spellings();

}  // namespace symx::saved
