// Sorting on the host.
#include <bit>
#include <boost/sort/pdqsort/pdqsort.hpp>

#include "graph/routines/call.hpp"

namespace symx {
namespace {

/// An unsigned number in the same order. Both zeros have one, and NaN has the greatest.
template <class T>
auto key_of(T value) {
  using Key = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  constexpr Key kSign = Key{1} << (8 * sizeof(T) - 1);
  const auto bits = std::bit_cast<Key>(value);
  if constexpr (std::floating_point<T>)
    return std::isnan(value) ? ~Key{0} : value < 0 ? ~bits : bits | kSign;
  else
    return std::is_signed_v<T> ? bits ^ kSign : bits;
}

/// A word with the key above the position compares without a branch, and no two are equal, so any sort of
/// them is stable.
template <class Word, class T>
void sort_rows(const T* values, std::int64_t* positions, std::int64_t length, std::int64_t first,
               std::int64_t end) {
  constexpr int kHalf = 4 * sizeof(Word);
  std::vector<Word> words(length);
  for (std::int64_t row = first; row < end; ++row) {
    for (std::int64_t i = 0; i < length; ++i)
      words[i] = Word{key_of(values[row * length + i])} << kHalf | static_cast<Word>(i);
    boost::sort::pdqsort_branchless(words.begin(), words.end());
    for (std::int64_t i = 0; i < length; ++i)
      positions[row * length + i] = static_cast<std::int64_t>(words[i] << kHalf >> kHalf);
  }
}

}  // namespace

void run_argsort(const RoutineCall& call, Addresses addresses, int threads) {
  const BatchEntry all_rows(call, addresses, 0);
  const std::int64_t length = call.cores[0].size();
  in_parallel(call.count, threads, [&](std::int64_t first, std::int64_t end) {
    with_type(call.cores[0].dtype, [&]<class T>(T) {
      if constexpr (sizeof(T) == 4) {
        if (length <= UINT32_MAX)
          return sort_rows<std::uint64_t, T>(all_rows.array(0), all_rows.result(0), length, first, end);
      }
      if constexpr (sizeof(T) >= 4 && !ComplexType<T>)
        sort_rows<__uint128_t, T>(all_rows.array(0), all_rows.result(0), length, first, end);
    });
  });
}

}  // namespace symx
