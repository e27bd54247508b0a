// The names and the fields that a saved function has for each primitive, for both writing and reading.
//
// Users' files hold these. Nothing here may change its meaning or go: a primitive that changes gets a new
// name or a new version of the format, and the reader goes on building the old one from what there is then.
#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "graph/ir/node.hpp"
#include "graph/ir/user_code.hpp"

namespace symx::saved {

inline constexpr const char* kDocument = "function.json";
inline constexpr const char* kFormat = "symx function";
inline constexpr int kVersion = 1;

/// Those whose fields `fields` lists. Leaves, routines and `require` are written by hand.
template <class P>
inline constexpr std::string_view kName{};
// clang-format off
template <> inline constexpr std::string_view kName<Input> = "input";
template <> inline constexpr std::string_view kName<Extent> = "extent";
template <> inline constexpr std::string_view kName<Iota> = "iota";
template <> inline constexpr std::string_view kName<Map> = "map";
template <> inline constexpr std::string_view kName<Broadcast> = "broadcast";
template <> inline constexpr std::string_view kName<SumTo> = "sum_to";
template <> inline constexpr std::string_view kName<Reshape> = "reshape";
template <> inline constexpr std::string_view kName<Permute> = "permute";
template <> inline constexpr std::string_view kName<AxisSlice> = "slice";
template <> inline constexpr std::string_view kName<AxisPad> = "pad";
template <> inline constexpr std::string_view kName<Concat> = "concat";
template <> inline constexpr std::string_view kName<CheckIndex> = "check_index";
template <> inline constexpr std::string_view kName<Gather> = "gather";
template <> inline constexpr std::string_view kName<Scatter> = "scatter";
template <> inline constexpr std::string_view kName<Search> = "search";
template <> inline constexpr std::string_view kName<Reduce> = "reduce";
template <> inline constexpr std::string_view kName<Prefix> = "prefix";
template <> inline constexpr std::string_view kName<Normalize> = "normalize";
template <> inline constexpr std::string_view kName<Contract> = "contract";
template <> inline constexpr std::string_view kName<Opaque> = "opaque";
template <> inline constexpr std::string_view kName<Stabilized> = "first";
template <> inline constexpr std::string_view kName<Parameter> = "parameter";
template <> inline constexpr std::string_view kName<Loop> = "loop";
template <> inline constexpr std::string_view kName<Final> = "final";
template <> inline constexpr std::string_view kName<Stacked> = "stacked";
template <> inline constexpr std::string_view kName<Recall> = "recall";
template <> inline constexpr std::string_view kName<Row> = "row";
template <> inline constexpr std::string_view kName<Choice> = "choice";

/// A number that names a scope or a parameter, and means nothing in another process.
struct Identity {
  std::size_t& number;
};

// Each calls `field(key, member)`.
template <detail::OneOf<Iota, Broadcast, SumTo, Reshape, Gather, Contract, Opaque, Stabilized, Row, Choice> P>
void fields(P& /*primitive*/, auto& /*field*/) {}
template <detail::OneOf<Extent, Concat, CheckIndex> P>
void fields(P& p, auto& field) { field("axis", p.axis); }
template <detail::OneOf<Final, Stacked, Recall> P>
void fields(P& p, auto& field) { field("entry", p.entry); }
void fields(Input& p, auto& field) { field("dtype", p.type)("shape", p.extents); }
void fields(Map& p, auto& field) { field("function", p.op)("dtype", p.result); }
void fields(Permute& p, auto& field) { field("axes", p.axes); }
void fields(AxisSlice& p, auto& field) { field("axis", p.axis)("step", p.step)("positions", p.gives_positions); }
void fields(AxisPad& p, auto& field) { field("axis", p.axis)("before", p.before)("after", p.after)("edge", p.edge); }
void fields(Scatter& p, auto& field) { field("combine", p.combine)("repeats", p.repeats); }
void fields(Search& p, auto& field) { field("after_equals", p.after_equals); }
void fields(Reduce& p, auto& field) { field("reducer", p.reducer)("axes", p.axes)("allow_empty", p.allow_empty); }
void fields(Prefix& p, auto& field) { field("reducer", p.reducer)("axis", p.axis); }
void fields(Normalize& p, auto& field) { field("kind", p.kind)("axes", p.axes); }
void fields(Parameter& p, auto& field) { field("scope", Identity{p.scope})("identity", Identity{p.identity}); }
void fields(Loop& p, auto& field) {
  field("scope", Identity{p.scope})("states", p.state_count)("outputs", p.output_count)("checks", p.check_count)
       ("backwards", p.backwards)("derivative", p.is_derivative);
}
void fields(RoutineSpec::Result& p, auto& field) { field("dtype", p.dtype)("rank", p.rank); }
void fields(RoutineSpec& p, auto& field) {
  field("kind", p.kind)("ranks", p.ranks)("results", p.results)("adjoint", p.adjoint)("lower", p.lower)
       ("scaled", p.scaled)("nested", p.nested)("labels", p.labels);
}
void fields(UserOp& p, auto& field) { field("name", p.name)("source", p.source)("kernel", p.kernel); }
void fields(CustomScalar::Definition& p, auto& field) {
  field("name", p.name)("parameters", p.parameters)("expression", p.expression)("preamble", p.preamble);
}
// clang-format on

template <class E>
using Spellings = std::vector<std::pair<E, std::string>>;

/// Every value of an enumeration, with its name in a file.
template <class E>
const Spellings<E>& spellings();

}  // namespace symx::saved
