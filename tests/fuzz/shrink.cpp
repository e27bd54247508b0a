// Shrinks a failing program, by trying small edits for as long as one keeps it failing.
#include <set>

#include "core/support.hpp"
#include "fuzz/trial.hpp"

namespace fuzz {
namespace {

class Edits {
 public:
  explicit Edits(const Program& program)
      : program_(program), values_(evaluate(program)), needed_(program.needed_by(program.results())) {
    of_results();
    for (const int id : needed_) program.statements[id].operation != nullptr ? of_statement(id) : void();
    of_extents();
    for (const int id : needed_) program.statements[id].operation == nullptr ? of_leaf(id) : void();
    if (program.machine != 0) copy().machine = 0;
    if (program.way != Program::kCall) copy().way = Program::kCall;
    if (!program.flags.empty()) copy().flags.clear();
  }

  std::vector<Program> programs;

 private:
  Program& copy() { return programs.emplace_back(program_); }

  void of_results() {
    for (const int id : needed_) {
      if (program_.results() == std::vector{id} || program_.statements[id].operation == nullptr) continue;
      Program& edited = copy();
      edited.outputs = {id};
      edited.updates.clear();
    }
    for (std::ptrdiff_t i = 0; i < std::ssize(program_.outputs); ++i) {
      std::vector<int>& outputs = copy().outputs;
      outputs.erase(outputs.begin() + i);
    }
    for (const auto& update : program_.updates) std::erase(copy().updates, update);
  }

  /// It becomes a leaf, or its users take one of its inputs instead.
  void of_statement(int id) {
    const Statement& statement = program_.statements[id];
    copy().statements[id] = {
        .leaf = {values_[id].array.dtype(), values_[id].array.shape(), static_cast<unsigned>(id)}};
    for (const int input : contains(program_.results(), id) ? std::vector<int>() : statement.inputs()) {
      for (Statement& user : copy().statements) {
        std::ranges::replace(user.operands, id, input);
        if (user.body == id) user.body = input;
      }
    }
    if (statement.parameters.n > 1 && statement.body >= 0) --copy().statements[id].parameters.n;
  }

  /// Equal extents shrink together.
  void of_extents() {
    std::set<std::int64_t, std::greater<>> extents;
    for (const int id : needed_)
      extents.insert(program_.statements[id].leaf.shape.begin(), program_.statements[id].leaf.shape.end());
    for (const std::int64_t extent : extents) {
      for (const std::int64_t smaller : std::set<std::int64_t>{2, extent / 2, extent * 7 / 8}) {
        if (smaller >= extent || smaller == 0) continue;
        for (Statement& statement : copy().statements) {
          Shape& shape = statement.leaf.shape;
          shape = collect(shape, [&](std::int64_t own) { return own == extent ? smaller : own; });
        }
      }
    }
  }

  void of_leaf(int id) {
    const Statement& statement = program_.statements[id];
    if (statement.source != Statement::kInput) copy().statements[id].source = Statement::kInput;
    if (statement.leaf.layout != 0) copy().statements[id].leaf.layout = 0;
    if (statement.leaf.has_extremes) copy().statements[id].leaf.has_extremes = false;
  }

  const Program& program_;
  std::vector<Value> values_;
  std::vector<int> needed_;
};

}  // namespace

Program shrink(Program failing, const Trial& trial) {
  const auto still_fails = [&](const Program& program) {
    try {
      return !trial(program).empty();
    } catch (const Unsuitable&) {
      return false;
    }
  };
  // After an edit that works, those before it seldom do. So it goes round.
  for (std::size_t next = 0;;) {
    const std::vector<Program> edits = Edits(failing).programs;
    std::size_t tried = 0;
    while (tried < edits.size() && !still_fails(edits[(next + tried) % edits.size()])) ++tried;
    if (tried == edits.size()) return failing;
    next = (next + tried) % edits.size();
    failing = edits[next];
  }
}

}  // namespace fuzz
