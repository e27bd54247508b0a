// Builds and prints fuzzed programs.
#include "fuzz/program.hpp"

#include <fmt/core.h>

#include "core/support.hpp"

namespace fuzz {
namespace {

std::string name_of(int id) { return fmt::format("v{}", id); }
std::string list_of(const std::vector<int>& ids) { return join(collect(ids, name_of)); }
std::string braced(const Shape& shape) {
  return "{" + join(collect(shape, [](std::int64_t extent) { return std::to_string(extent); })) + "}";
}

std::string statement_text(const Program& program, int id, const std::string& indent) {
  const Statement& statement = program.statements[id];
  const std::string code =
      statement.operation->spelled(collect(statement.operands, name_of), statement.parameters);
  if (statement.body < 0) return fmt::format("{}const Var v{} = {};\n", indent, id, code);
  std::string body;
  for (const int inner : program.body_of(statement)) body += statement_text(program, inner, indent + "    ");
  return fmt::format(
      "{0}const Var v{1} = [&] {{\n{0}  const auto f = [&](const Var& v{2}, const Var& v{3}) {{\n{4}{0}    "
      "return v{5};\n{0}  }};\n"
      "{0}  return {6};\n{0}}}();\n",
      indent, id, statement.operands[0], statement.operands[1], body, statement.body, code);
}

std::string leaf_text(const Statement& statement, int id) {
  const Leaf& leaf = statement.leaf;
  const std::string dtype = name_in_code(leaf.dtype);
  const std::string array = fmt::format(
      "Leaf{{{}, {}, {}, {}, {}}}.array(storage{})", dtype, braced(leaf.shape), leaf.seed, leaf.layout,
      leaf.has_extremes, statement.source == Statement::kResidentInput ? ", current_device()" : "");
  switch (statement.source) {
    case Statement::kShared: return fmt::format("  const Shared v{} = shared({});\n", id, array);
    case Statement::kConstant: return fmt::format("  const Var v{} = constant({});\n", id, array);
    case Statement::kDraw:
      return fmt::format("  const Var v{} = cast(RandomStream({}).integers(0, 5, {}), {});\n", id, leaf.seed,
                         braced(leaf.shape), dtype);
    default:
      return fmt::format("  const Var v{} = inputs.emplace_back({});\n  arguments.push_back({});\n", id,
                         statement.source == Statement::kFixedInput
                             ? fmt::format("input({}, {})", dtype, braced(leaf.shape))
                             : fmt::format("tensor({}, {})", dtype, leaf.shape.size()),
                         array);
  }
}

constexpr std::string_view kMain = R"(
int main() try {
  const std::vector<Array> compiled = run(kFlags), interpreted = run("mode=reference");
  for (std::size_t i = 0; i < compiled.size(); ++i) {
    const Var got = constant(compiled[i]), wanted = constant(interpreted[i]);
    const Var is_near = got.dtype() < DType::float32 ? false : abs(got - wanted) <= 1e-4 * (1 + abs(wanted));
    if (eval(all_of((got == wanted) | is_near | (isnan(got) & isnan(wanted)))).item<bool>()) continue;
    std::cout << "result " << i << " is\n" << compiled[i] << "\nbut when interpreted\n" << interpreted[i] << "\n";
    return 1;
  }
} catch (const std::exception& error) {
  std::cout << error.what() << "\n";
  return 1;
}
)";

}  // namespace

std::vector<int> Statement::inputs() const {
  return body < 0 ? operands : concatenated(operands, std::array{body});
}

std::vector<int> Program::results() const {
  return concatenated(outputs, collect(updates, [](const auto& update) { return update.second; }));
}

std::vector<int> Program::needed_by(const std::vector<int>& roots) const {
  std::vector<bool> is_needed(statements.size());
  for (const int root : roots) is_needed[root] = true;
  std::vector<int> ids;
  for (auto id = static_cast<int>(statements.size()); id-- > 0;) {
    if (!is_needed[id]) continue;
    ids.insert(ids.begin(), id);
    for (const int input : statements[id].inputs()) is_needed[input] = true;
  }
  return ids;
}

std::vector<int> Program::body_of(const Statement& statement) const {
  std::vector<int> varying{statement.operands[0], statement.operands[1]};
  for (const int id : needed_by({statement.body})) {
    const auto varies = [&](int input) { return contains(varying, input); };
    if (!varies(id) && std::ranges::any_of(statements[id].inputs(), varies)) varying.push_back(id);
  }
  return {varying.begin() + 2, varying.end()};
}

Var Program::build(const Statement& statement, const Vars& earlier) const {
  const auto operand = [&](std::size_t k) {
    return k < statement.operands.size() ? earlier[statement.operands[k]] : Var();
  };
  const auto body = [&](const Var& a, const Var& b) {
    Vars inside = earlier;
    inside[statement.operands[0]] = a;
    inside[statement.operands[1]] = b;
    for (const int id : body_of(statement)) inside[id] = build(statements[id], inside);
    return inside[statement.body];
  };
  return statement.operation->build(operand(0), operand(1), operand(2), statement.parameters, body);
}

Var draw(const RandomStream& stream, const Leaf& leaf) {
  return cast(stream.integers(0, 5, Vars(leaf.shape.begin(), leaf.shape.end())), leaf.dtype);
}

std::string to_cpp(const Program& program) {
  std::string text = "// Build it with -I tests, and link it with symx.\n";
  if (program.machine != 0)
    text += "// The fault showed only on a pretended machine, which the fuzzer alone can set up.\n";
  if (program.way != Program::kCall)
    text += program.way == Program::kSaved ? "// The fault showed only after save and load_function.\n"
                                           : "// The fault showed only with column-major destinations.\n";
  text += fmt::format(
      "#include <iostream>\n\n#include \"fuzz/leaf.hpp\"\n\nusing namespace fuzz;\n\nconst char* const "
      "kFlags = \"{}\";\n\n"
      "std::vector<Array> run(const char* flags) {{\n  std::vector<Array> storage, arguments, results;\n  "
      "Vars inputs;\n",
      program.flags);
  const std::vector<int> variables =
      collect(program.updates, [](const auto& update) { return update.first; });
  for (const int id : program.needed_by(concatenated(program.results(), variables)))
    text += program.statements[id].operation != nullptr ? statement_text(program, id, "  ")
                                                        : leaf_text(program.statements[id], id);
  const auto updates = collect(program.updates, [](const auto& update) {
    return "{" + list_of({update.first, update.second}) + "}";
  });
  text += fmt::format(
      "  const Outputs outputs = function(inputs, Vars{{{}}}, {{.updates = {{{}}}, .flags = "
      "flags}}).call(arguments);\n"
      "  for (std::size_t i = 0; i < outputs.count(); ++i) results.push_back(outputs[i]);\n",
      list_of(program.outputs), join(updates));
  for (const int id : variables) text += fmt::format("  results.push_back(v{}.get_value());\n", id);
  return text + "  return results;\n}\n" + std::string(kMain);
}

}  // namespace fuzz
