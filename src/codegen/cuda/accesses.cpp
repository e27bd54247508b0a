// Makes one wide access of a thread's loads or stores that lie side by side.
#include <algorithm>
#include <bit>
#include <numeric>

#include "codegen/cuda/printer.hpp"
#include "core/support.hpp"

namespace symx::cuda {
namespace {

/// The accesses that lie in each aligned word, by their place in it. A word is named by its buffer, address
/// and width.
using Words = std::map<std::tuple<BufferId, IndexExpr, int>, std::map<int, ExprId>>;

void add_to_word(Words& words, BufferId id, const Buffer& buffer, const IndexExpr& address, ExprId value) {
  std::int64_t width =
      buffer.aligned && !address.offset().moves() ? 16 / size_bytes(real_dtype(buffer.dtype)) : 1;
  for (const auto& [atom, coefficient] : address.terms())
    width = coefficient.moves() ? 1 : std::gcd(width, coefficient.value());
  const auto place = static_cast<int>(address.offset().value() & (width - 1));
  words[{id, address - Size(place), static_cast<int>(width)}][place] = value;
}

}  // namespace

void ThreadPrinter::load_together(const Exprs& roots) {
  Words words;
  std::map<ExprId, ExprId> singles;  // the float32 that each byte becomes
  for (const ExprId id : undefined(roots)) {
    const Expr& expr = kernel_[id];
    if (expr.kind == Expr::kApply && expr.op == Op::cast && expr.dtype == DType::float32 &&
        kernel_[expr.operands[0]].dtype == DType::uint8)
      singles[expr.operands[0]] = id;
    if (expr.kind == Expr::kLoad && expr.operands.empty() && !buffers_[expr.source].by_value)
      add_to_word(words, expr.source, buffers_[expr.source], expr.index, id);
  }
  for (const auto& [word, places] : words) {
    const auto& [buffer, address, most] = word;
    const int lowest = places.begin()->first;
    const int width = 1 << std::bit_width(static_cast<unsigned>(lowest ^ places.rbegin()->first));
    const int start = lowest / width * width;
    // A word with gaps could reach past the ends of an array that is not made of whole ones.
    const Buffer& whole = buffers_[buffer];
    const bool is_safe = std::ssize(places) == width ||
                         (whole.span * parts_of(whole.dtype) % width == 0 && whole.starts_lowest);
    if (width == 1 || !is_safe) continue;
    const std::string name = fmt::format("word{}", word_count_++);
    out_.line("const auto {} = load_word<{}>(&{});", name, width, element(buffer, address + Size(start)));
    for (const auto& [place, id] : places) {
      bind(id, fmt::format("{}[{}]", name, place - start));
      if (width >= 4 && singles.contains(id))
        bind(singles.at(id), fmt::format("{}.as_f32({})", name, place - start));
    }
  }
}

void ThreadPrinter::store_together(const std::vector<Store>& stores) {
  load_together(values_of(stores));
  values(values_of(stores));
  Words words;
  for (const Store& store : stores) {
    if (store.offset)
      store_all({store});
    else
      add_to_word(words, store.buffer, buffers_[store.buffer], store.address, store.value);
  }
  for (const auto& [word, places] : words) {
    const auto& [buffer, address, most] = word;
    for (auto first = places.begin(); first != places.end();) {
      const int place = first->first;
      const auto is_whole = [&, &places = places](int width) {
        return place % width == 0 && std::distance(first, places.lower_bound(place + width)) == width;
      };
      int width = most;
      while (!is_whole(width)) width /= 2;
      Exprs parts;
      for (; std::ssize(parts) < width; ++first) parts.push_back(first->second);
      const std::string target = element(buffer, address + Size(place));
      width == 1 ? out_.line("{} = {};", target, values(parts)[0])
                 : out_.line("store_word(&{}, {});", target, join(values(parts)));
    }
  }
}

}  // namespace symx::cuda
