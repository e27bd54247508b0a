// Spells each form of tests/data/indexing.txt in symx.
#include "support/index_forms.hpp"

#include <fstream>
#include <iterator>
#include <map>
#include <sstream>
#include <stdexcept>

namespace tests {
namespace {

using sx::all;
using sx::ellipsis;
using sx::newaxis;
using sx::none;
using sx::slice;

struct Selected {
  Longs shape;
  Longs positions;
};

Longs next_integers(std::istream& line) {
  std::string field;
  std::getline(line, field, '|');
  std::istringstream words(field);
  return {std::istream_iterator<std::int64_t>(words), std::istream_iterator<std::int64_t>()};
}

std::map<std::string, Selected> read_selections() {
  std::ifstream file("tests/data/indexing.txt");
  if (!file) throw std::runtime_error("cannot read tests/data/indexing.txt: run from the repository's root");
  std::map<std::string, Selected> selections;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with('#')) continue;
    std::istringstream fields(line);
    std::string text;
    std::getline(fields, text, '|');
    selections[text] = {next_integers(fields), next_integers(fields)};
  }
  return selections;
}

}  // namespace

std::vector<IndexForm> index_forms(const Var& x, Batch& batch) {
  const std::map<std::string, Selected> selections = read_selections();
  std::vector<IndexForm> forms;
  const auto form = [&](const std::string& text, const auto&... entries) {
    const Selected& selected = selections.at(text);
    forms.push_back({text, x(entries...), x.at(entries...), selected.shape, selected.positions});
  };
  const Var i = batch.input(Longs{2, 0, -1, 0, 1, -3, 2}), j = batch.input(Array(Longs{1, -1}, {2, 1}));
  const Var k = batch.input(Longs{-2}), e = batch.input(Longs{}), s = batch.input(-2);
  form("1", 1);
  form("-1, 2", -1, 2);
  form("2, -4, 0, -1", 2, -4, 0, -1);
  form(":, 1, :, -2", all, 1, all, -2);
  form("1:, :-1, 2:4, 5:", slice(1, none), slice(none, -1), slice(2, 4), slice(5, none));
  form("::2, 1::2, ::3, 1:5:3", slice(none, none, 2), slice(1, none, 2), slice(none, none, 3),
       slice(1, 5, 3));
  form("::-1, 3:0:-2, -2::-3, :1:-4", slice(none, none, -1), slice(3, 0, -2), slice(-2, none, -3),
       slice(none, 1, -4));
  form("-9:9, 7:, 0", slice(-9, 9), slice(7, none), 0);
  form("9:-9:-2, 2:2, 1", slice(9, -9, -2), slice(2, 2), 1);
  form("1:2, -1:, :1, 3:2:-1", slice(1, 2), slice(-1, none), slice(none, 1), slice(3, 2, -1));
  form("..., 1, 2", ellipsis, 1, 2);
  form("1, ..., 2", 1, ellipsis, 2);
  form("1, 2, ...", 1, 2, ellipsis);
  form("0, 1, ..., 2, 3", 0, 1, ellipsis, 2, 3);
  form("None, 1, 2", newaxis, 1, 2);
  form("1, None, 2, None, ::2", 1, newaxis, 2, newaxis, slice(none, none, 2));
  form("0, ..., None, 3, None", 0, ellipsis, newaxis, 3, newaxis);
  form("s, s", s, s);
  form("s, :, 2, s", s, all, 2, s);
  form("i, 1, 2", i, 1, 2);
  form("0, i, :2", 0, i, slice(none, 2));
  form(":2, 1, ::4, i", slice(none, 2), 1, slice(none, none, 4), i);
  form("..., i, 0", ellipsis, i, 0);
  form("i, i", i, i);
  form("i, j, 0", i, j, 0);
  form("j, i, i, j", j, i, i, j);
  form(":, i, j, 1:3", all, i, j, slice(1, 3));
  form("::2, :1, i, j", slice(none, none, 2), slice(none, 1), i, j);
  form("i, :, i, 0", i, all, i, 0);
  form("j, ::-2, :2, i", j, slice(none, none, -2), slice(none, 2), i);
  form(":2, i, :3, j", slice(none, 2), i, slice(none, 3), j);
  form("1, :, i, :2", 1, all, i, slice(none, 2));
  form(":2, 1, :3, i", slice(none, 2), 1, slice(none, 3), i);
  form(":2, i, 3, ::3", slice(none, 2), i, 3, slice(none, none, 3));
  form("s, :2, i, :3", s, slice(none, 2), i, slice(none, 3));
  form(":2, i, None, i, :3", slice(none, 2), i, newaxis, i, slice(none, 3));
  form(":2, i, ..., i, 1", slice(none, 2), i, ellipsis, i, 1);
  form("i, ..., j", i, ellipsis, j);
  form("None, i, 0, 0, None", newaxis, i, 0, 0, newaxis);
  form("None, i, :2, 0, :3", newaxis, i, slice(none, 2), 0, slice(none, 3));
  form("k, i, k", k, i, k);
  form(":, k, :2, k", all, k, slice(none, 2), k);
  form("e", e);
  form(":, e, j", all, e, j);
  form("i, 3:1, i", i, slice(3, 1), i);
  if (forms.size() != selections.size()) throw std::logic_error("a form in indexing.txt is not spelled here");
  return forms;
}

}  // namespace tests
