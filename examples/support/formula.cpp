// Turns a formula that a user typed into a graph, by recursive descent.
#include "formula.hpp"

#include <symx/ops/elementwise.hpp>

#include <cctype>
#include <charconv>
#include <map>
#include <numbers>
#include <stdexcept>

namespace examples {
namespace {

namespace sx = symx;
using sx::Var;

constexpr std::size_t kLongestFormula = 1000;  // which bounds the depth of the recursion

Var call(const std::string& name, const Var& argument) {
  static const std::map<std::string, Var (*)(sx::In)> kFunctions{
      {"exp", sx::exp}, {"log", sx::log}, {"sqrt", sx::sqrt}, {"abs", sx::abs},   {"sin", sx::sin},
      {"cos", sx::cos}, {"tan", sx::tan}, {"atan", sx::atan}, {"tanh", sx::tanh}, {"erf", sx::erf}};
  if (kFunctions.contains(name)) return kFunctions.at(name)(argument);
  std::string known;
  for (const auto& function : kFunctions) known += (known.empty() ? "" : ", ") + function.first;
  throw std::runtime_error("there is no function '" + name + "': write * for a product, or choose from " +
                           known);
}

struct Parser {
  std::string_view rest;
  const std::function<Var(const std::string&)>& value_of;

  [[noreturn]] void expected(const std::string& what) const {
    throw std::runtime_error("the formula needs " + what +
                             (rest.empty() ? " at its end" : " at '" + std::string(rest) + "'"));
  }

  /// Skips spaces, whether or not the symbol follows them.
  bool take(std::string_view symbol) {
    while (rest.starts_with(' ')) rest.remove_prefix(1);
    if (!rest.starts_with(symbol)) return false;
    rest.remove_prefix(symbol.size());
    return true;
  }

  Var sum() {
    for (Var total = product();;) {
      if (take("+")) {
        total += product();
      } else if (take("-")) {
        total -= product();
      } else {
        return total;
      }
    }
  }

  Var product() {
    for (Var total = power();;) {
      if (take("*")) {
        total *= power();
      } else if (take("/")) {
        total /= power();
      } else {
        return total;
      }
    }
  }

  /// As on paper, -x^2 is -(x^2), and x^y^z is x^(y^z).
  Var power() {
    if (take("-")) return -power();
    if (take("+")) return power();
    const Var base = operand();
    return take("^") || take("**") ? pow(base, power()) : base;
  }

  Var rest_of_bracket() {
    Var inside = sum();
    if (!take(")")) expected("an operator or ')'");
    return inside;
  }

  Var operand() {
    if (take("(")) return rest_of_bracket();
    std::string name;
    for (const unsigned char letter : rest) {
      if (!std::isalpha(letter) && (name.empty() || (!std::isdigit(letter) && letter != '_'))) break;
      name += static_cast<char>(letter);
    }
    if (name.empty()) return number();
    rest.remove_prefix(name.size());
    if (take("(")) return call(name, rest_of_bracket());
    return name == "pi" ? Var(std::numbers::pi) : value_of(name);
  }

  Var number() {
    double value = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), value);
    if (error != std::errc()) expected("a number, a name or '('");
    rest.remove_prefix(end - rest.data());
    return value;
  }
};

}  // namespace

Var parse_formula(std::string_view text, const std::function<Var(const std::string&)>& value_of) {
  if (text.size() > kLongestFormula) {
    throw std::runtime_error("the formula is longer than " + std::to_string(kLongestFormula) + " characters");
  }
  Parser parser{.rest = text, .value_of = value_of};
  Var value = parser.sum();
  if (!parser.rest.empty()) parser.expected("one of + - * / ^");
  return value;
}

}  // namespace examples
