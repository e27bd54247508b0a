// Prints from inside a graph.
#include "graph/ops/print.hpp"

#include <iostream>
#include <sstream>

#include "core/support.hpp"
#include "graph/ops/build.hpp"
#include "graph/ops/open_body.hpp"
#include "symx/debug.hpp"

namespace symx {
namespace {

thread_local PrintLog* current_log = nullptr;

/// "residual[2, 0]: [1. 2.]"
std::string line_for(const std::string& label, const Array& value, std::span<const Array> indices) {
  std::ostringstream line;
  line << label;
  const auto text_of = [](const Array& index) { return std::to_string(index.item<std::int64_t>()); };
  if (!indices.empty()) line << '[' << join(collect(indices, text_of)) << ']';
  if (line.tellp() > 0) line << (value.rank() > 1 ? ":\n" : ": ");
  line << value << '\n';
  return line.str();
}

}  // namespace

PrintLog::PrintLog(Voice voice)
    : outer_(std::exchange(current_log, this)),
      is_silent_(voice == Voice::silent || (outer_ != nullptr && outer_->is_silent_)) {}

PrintLog::~PrintLog() { current_log = outer_; }

void PrintLog::print(const void* source, const std::string& line) {
  const std::size_t hash = hash_combine(std::hash<const void*>()(source), std::hash<std::string>()(line));
  if (!current_log->is_silent_ && current_log->hashes_.insert(hash).second) std::cout << line << std::flush;
}

UserOp make_print_op(std::string label) {
  const auto print = [own = std::make_shared<const std::string>(label)](const std::vector<Array>& inputs,
                                                                        const std::vector<Array>& results) {
    if (inputs[1].item<bool>())
      PrintLog::print(own.get(), line_for(*own, inputs[0], std::span(inputs).subspan(2)));
    *results[0].data<bool>() = true;
  };
  return {.name = "debug_print", .host = print, .label = std::move(label)};
}

Var debug_print(In value, std::string_view label) {
  const OriginScope scope("debug_print", value);
  const Var x = as_strong(value.var());
  const Vars arrays = concatenated(Vars{x, literal(Scalar(true))}, OpenBody::indices());
  const Var printed = make_routine(
      {.kind = RoutineSpec::kUserOp,
       .ranks = collect(arrays, [](const Var& each) { return each.rank(); }),
       .op = std::make_shared<UserOp>(make_print_op(std::string(label.empty() ? x.name() : label)))},
      arrays, {{DType::boolean, {}}})[0];
  return make_node(Require{failure_at<ValueError>(OriginScope::current(), "it has not printed.")},
                   {x, printed});
}

}  // namespace symx
