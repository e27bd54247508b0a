// A graph as the C++ formula that would build it, as far as its primitives tell.
#include <ostream>

#include "core/array.hpp"
#include "core/support.hpp"
#include "graph/ir/graph.hpp"
#include "graph/ir/loop.hpp"
#include "symx/print.hpp"

namespace symx {
namespace {

// A part that is longer gets a name, which keeps the text in proportion to the graph.
constexpr std::size_t kLongestRepeated = 40;
constexpr std::size_t kLongestNested = 1000;

/// As in C++: a higher one binds more tightly.
enum Precedence : std::uint8_t { kOr, kXor, kAnd, kEquality, kOrder, kShift, kSum, kProduct, kPrefix, kAtom };

struct Text {
  std::string words;
  Precedence precedence = kAtom;
  std::string as_subscript{};  // for positions along one axis, what the user would index with

  std::string binding(int least) const { return precedence >= least ? words : "(" + words + ")"; }
};

struct Sign {
  Op op;
  const char* sign;
  Precedence precedence;
};
constexpr Sign kSigns[] = {
    {Op::add, "+", kSum},           {Op::subtract, "-", kSum},
    {Op::multiply, "*", kProduct},  {Op::scale, "*", kProduct},
    {Op::divide, "/", kProduct},    {Op::remainder, "%", kProduct},
    {Op::negate, "-", kPrefix},     {Op::logical_not, "!", kPrefix},
    {Op::bit_not, "~", kPrefix},    {Op::bit_and, "&", kAnd},
    {Op::bit_or, "|", kOr},         {Op::bit_xor, "^", kXor},
    {Op::shift_left, "<<", kShift}, {Op::shift_right, ">>", kShift},
    {Op::equal, "==", kEquality},   {Op::not_equal, "!=", kEquality},
    {Op::less, "<", kOrder},        {Op::less_equal, "<=", kOrder},
};

std::string braced(const std::vector<std::string>& items) { return "{" + join(items) + "}"; }

std::string axes_text(const Shape& axes) {
  const auto numbers = collect(axes, [](std::int64_t axis) { return std::to_string(axis); });
  return numbers.size() == 1 ? numbers[0] : braced(numbers);
}

/// The operands that show. Those of which only the shape is read mostly do not.
std::span<const Var> shown_operands(const Node& node) {
  if (node.is_one_of<Iota>()) return node.operands.first(1);
  if (const auto* routine = node.as<Routine>(); routine != nullptr && routine->spec->differentiated() > 0)
    return node.operands.first(routine->spec->differentiated());
  if (node.is_one_of<Loop>()) return node.operands.first(1 + LoopView(node).firsts.size());
  return node.is_marker() || node.is_one_of<CheckIndex, Parameter, Stacked, Routine>() ? node.data_operands()
                                                                                       : node.operands;
}

/// The text of one node, from those of its operands.
class Spelling {
 public:
  Spelling(const Node& node, std::vector<Text> operands) : node_(node), x_(std::move(operands)) {}

  template <detail::OneOf<Input, SharedValue, Parameter> P>
  Text operator()(const P& /*variable*/) const {
    return {P::name()};
  }
  template <detail::OneOf<Tangent, Stabilized, Require> P>
  Text operator()(const P& /*silent*/) const {
    return x_[0];
  }
  template <detail::OneOf<SumTo, Opaque, Custom, Choice, Recall> P>
  Text operator()(const P& primitive) const {
    return call(primitive.name(), words_from(0));
  }

  Text operator()(const Literal& literal) const {
    return {literal.name(), literal.name().starts_with('-') ? kPrefix : kAtom};
  }
  Text operator()(const Loop& /*loop*/) const {
    const std::string state = braced(words_from(1));
    return LoopView(node_).is_while()
               ? call("while_loop", {state, "..."})
               : call(LoopView(node_).outputs.empty() ? "repeat" : "scan_n", {x_[0].words, state, "..."});
  }
  Text operator()(const Final& last) const {
    return {fmt::format("{}{}[{}]", first(), LoopView(node_.operands[0]).outputs.empty() ? "" : ".state",
                        last.entry)};
  }
  Text operator()(const Stacked& stacked) const {
    return {fmt::format("{}.outputs[{}]", first(), stacked.entry)};
  }
  Text operator()(const Row& /*row*/) const { return call(first(), words_from(1)); }
  Text operator()(const Extent& extent) const { return {fmt::format("{}.shape({})", first(), extent.axis)}; }
  Text operator()(const CheckIndex& /*check*/) const { return {x_[0].words, x_[0].precedence, x_[0].words}; }
  Text operator()(const Iota& /*iota*/) const { return call("arange", words_from(0)); }
  Text operator()(const Broadcast& /*broadcast*/) const {
    return call("broadcast_to", {x_[0].words, braced(words_from(1))});
  }
  Text operator()(const Reshape& /*reshape*/) const {
    return call("reshape", {x_[0].words, braced(words_from(1))});
  }
  Text operator()(const Concat& concat) const {
    return call("concatenate", {braced(words_from(0)), std::to_string(concat.axis)});
  }
  Text operator()(const Gather& /*gather*/) const { return call(first(), subscripts_from(1)); }
  Text operator()(const Contract& /*contract*/) const { return call("matmul", words_from(0)); }

  Text operator()(const Routine& routine) const {
    const RoutineSpec& spec = *routine.spec;
    std::vector<std::string> arguments = words_from(0);
    if (spec.kind == RoutineSpec::kSolve || spec.kind == RoutineSpec::kTriangular)
      arguments = {spec.adjoint ? "adjoint(" + arguments[1] + ")" : arguments[1], arguments[0]};
    Text text = call((spec.kind == RoutineSpec::kFft && spec.adjoint ? "i" : "") + spec.name(), arguments);
    if (spec.results.size() > 1) text.words += fmt::format("[{}]", routine.entry);
    return text;
  }

  Text operator()(const Constant& constant) const {
    if (constant.value.rank() > 1 || constant.value.size() > 6) return {"constant" + to_string(node_.shape)};
    ElementReader reader(view_of(constant.value));
    std::vector<std::string> elements(constant.value.size());
    for (std::string& element : elements) element = to_string(reader.next());
    return {"[" + join(elements) + "]"};
  }

  Text operator()(const Map& map) const {
    if (map.op == Op::cast)
      return is_written_as("cast") || map.result == DType::boolean
                 ? call("cast", {x_[0].words, to_string(map.result)})
                 : x_[0];
    if (map.op == Op::multiply && is_written_as("square") && same(node_.operands[0], node_.operands[1]))
      return call("square", {x_[0].words});
    const auto* row =
        std::find_if(std::begin(kSigns), std::end(kSigns), [&](const Sign& s) { return s.op == map.op; });
    if (row == std::end(kSigns)) return call(map.name(), words_from(0));
    const Precedence own = row->precedence;
    if (x_.size() == 1) return {row->sign + x_[0].binding(kAtom), own};
    const bool mirrored = own == kOrder && (is_written_as("greater") || is_written_as("greater_equal"));
    const char* sign = !mirrored ? row->sign : map.op == Op::less ? ">" : ">=";
    // Few readers know how comparisons and the operators on bits rank.
    const int least = own < kSum ? kSum : own;
    return {fmt::format("{} {} {}", x_[mirrored ? 1 : 0].binding(least), sign,
                        x_[mirrored ? 0 : 1].binding(std::max(least, own + 1))),
            own};
  }

  Text operator()(const Permute& permute) const {
    std::vector<std::int64_t> kept;
    std::copy_if(permute.axes.begin(), permute.axes.end(), std::back_inserter(kept),
                 [](auto a) { return a != Permute::kNewAxis; });
    const int rank = node_.operands[0].rank();
    if (!std::is_sorted(kept.begin(), kept.end())) {
      const bool reverses = std::ssize(permute.axes) == rank && std::ssize(kept) == rank &&
                            std::is_sorted(kept.rbegin(), kept.rend());
      return reverses ? Text{first() + ".T()"} : call("transpose", {x_[0].words, axes_text(permute.axes)});
    }
    // A product adds and drops axes by itself.
    if (is_written_as("matmul") || is_written_as("dot")) return x_[0];

    Text result = x_[0];
    for (int axis = rank; axis-- > 0;) {
      if (!contains(kept, axis)) result = call("squeeze", {result.words, std::to_string(axis)});
    }
    if (kept.size() == permute.axes.size()) return result;
    result = call(result.binding(kAtom), collect(permute.axes, [](auto a) {
                    return std::string(a == Permute::kNewAxis ? "newaxis" : "all");
                  }));
    if (node_of(node_.operands[0]).is_one_of<CheckIndex, AxisSlice>())
      result.as_subscript = x_[0].as_subscript;
    return result;
  }

  Text operator()(const AxisSlice& slice) const {
    const auto bound = [&](int k) {
      const Scalar* number = literal_value(node_.operands[k]);
      const auto value = number != nullptr ? number->as<std::int64_t>() : 1;
      const bool omitted =
          value == AxisSlice::kFar || value == -AxisSlice::kFar || (k == 1 && value == 0 && slice.step > 0);
      return omitted ? "none" : x_[k].words;
    };
    std::string range = slice.picks() ? x_[1].words
                                      : fmt::format("slice({}, {}{})", bound(1), bound(2),
                                                    slice.step == 1 ? "" : fmt::format(", {}", slice.step));
    if (range == "slice(none, none)") range = "all";
    if (slice.gives_positions) {
      const std::string every = fmt::format("arange({}.shape({}))", first(), slice.axis);
      return {range == "all" ? every : fmt::format("{}({})", every, range), kAtom, range};
    }
    std::vector<std::string> subscripts(slice.axis, "all");
    subscripts.push_back(range);
    return call(first(), subscripts);
  }

  Text operator()(const AxisPad& pad) const {
    constexpr std::array kEdges{"", ", Edge::nearest", ", Edge::reflect", ", Edge::wrap"};
    std::vector<std::string> widths(node_.shape.size(), "{0, 0}");
    widths[pad.axis] = fmt::format("{{{}, {}}}", pad.before, pad.after);
    return call("pad", {x_[0].words, braced(widths) + kEdges[static_cast<std::size_t>(pad.edge)]});
  }

  Text operator()(const Scatter& scatter) const {
    const char* method = !scatter.combine                                                   ? "set"
                         : scatter.combine == Op::minimum || scatter.combine == Op::bit_and ? "min"
                         : scatter.combine == Op::maximum                                   ? "max"
                                                                                            : "add";
    return {fmt::format("{}.at({}).{}({})", first(), join(subscripts_from(Scatter::kPositions)), method,
                        x_[Scatter::kValues].words)};
  }

  Text operator()(const Search& search) const {
    return call("searchsorted", {x_[0].words, x_[1].words + (search.after_equals ? ", Side::right" : "")});
  }

  Text operator()(const Reduce& reduce) const {
    const char* logical = reduce.reducer == Reducer::max ? "any_of" : "all_of";
    const bool of_truths = node_.dtype == DType::boolean && !finds_position(reduce.reducer);
    return along(of_truths ? logical : to_string(reduce.reducer), reduce.axes,
                 std::ssize(reduce.axes) == node_.operands[0].rank());
  }

  Text operator()(const Prefix& prefix) const {
    const std::string name =
        prefix.reducer == Reducer::recurrence ? "recurrence" : "cum" + to_string(prefix.reducer);
    return along(name, {prefix.axis}, prefix.axis + 1 == std::ssize(node_.shape));
  }

  Text operator()(const Normalize& normalize) const {
    const int rank = node_.operands[0].rank();
    const bool is_default = normalize.kind == Normalize::kLogSumExp ? std::ssize(normalize.axes) == rank
                                                                    : normalize.axes == Shape{rank - 1};
    return along(normalize.name().substr(0, normalize.name().find('(')), normalize.axes, is_default);
  }

 private:
  static Text call(const std::string& name, const std::vector<std::string>& arguments) {
    return {name + "(" + join(arguments) + ")"};
  }
  std::string first() const { return x_[0].binding(kAtom); }
  bool is_written_as(std::string_view operation) const {
    return node_.origin.operation != nullptr && node_.origin.operation == operation;
  }

  std::vector<std::string> words_from(std::size_t start) const {
    return collect(std::span(x_).subspan(start), [](const Text& text) { return text.words; });
  }

  /// As they were written, if indexing made them and added no axis. Otherwise as arrays that broadcast
  /// together.
  std::vector<std::string> subscripts_from(std::size_t start) const {
    std::vector<bool> spanned(node_.operands[start].rank());
    for (const Var& positions : node_.operands.subspan(start)) {
      const auto* placed = node_of(positions).as<Permute>();
      for (std::size_t axis = 0; axis < spanned.size(); ++axis)
        spanned[axis] = spanned[axis] || placed == nullptr ||
                        (axis < placed->axes.size() && placed->axes[axis] != Permute::kNewAxis);
    }
    const auto names = {"index", "take", "set", "add", "min", "max"};
    const bool as_written =
        !contains(spanned, false) &&
        std::any_of(names.begin(), names.end(), [&](const char* name) { return is_written_as(name); });
    return collect(std::span(x_).subspan(start), [&](const Text& text) {
      return as_written && !text.as_subscript.empty() ? text.as_subscript : text.words;
    });
  }

  Text along(const std::string& name, const Shape& axes, bool is_default) const {
    std::vector<std::string> arguments = words_from(0);
    if (!is_default) arguments.push_back(axes_text(axes));
    return call(name, arguments);
  }

  const Node& node_;
  std::vector<Text> x_;
};

}  // namespace

std::string to_string(In var) {
  const Node& root = node_of(var.var());
  // A name stands for its node, except that the root's formula is what was asked for.
  const auto is_named = [&](const Node& node) {
    return !node.label().empty() && (&node != &root || node.operands.empty());
  };
  const auto edges = [&](const Node& node) {
    return is_named(node) ? std::span<const Var>() : shown_operands(node);
  };
  const Vars order = topological_order({var.var()}, edges);
  NodeMap<int> uses;
  for (const Var& user : order) {
    for (const Var& operand : edges(node_of(user))) ++uses[&node_of(operand)];
  }

  NodeMap<Text> texts;
  std::string definitions;
  int count = 0;
  for (const Var& part : order) {
    const Node& node = node_of(part);
    std::vector<Text> operands = collect(edges(node), [&](const Var& operand) {
      Text& text = texts[&node_of(operand)];
      return uses[&node_of(operand)] == 1 ? std::move(text) : text;
    });
    Text& text = texts[&node] =
        is_named(node) ? Text{node.label()} : std::visit(Spelling(node, std::move(operands)), node.primitive);
    if (&node == &root || is_named(node) ||
        text.words.size() <= (uses[&node] > 1 ? kLongestRepeated : kLongestNested))
      continue;
    definitions += fmt::format("t{} = {}; ", ++count, text.words);
    text = {fmt::format("t{}", count)};
  }
  return definitions + texts[&root].words;
}

std::ostream& operator<<(std::ostream& stream, const Var& var) { return stream << to_string(var); }

}  // namespace symx
