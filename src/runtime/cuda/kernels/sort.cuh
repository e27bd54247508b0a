// A stable merge sort of each row, which gives positions. Value, Key, kTile and kThreads are defined before
// this.

using i64 = long long;

/// An unsigned number in the same order. Both zeros have one, and NaN has the greatest.
__device__ Key key_of(Value value) {
  constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);
  Key bits;
  memcpy(&bits, &value, sizeof(Key));
  if constexpr (Value(0.5) != 0)
    return value != value ? ~Key{0} : value < 0 ? ~bits : bits | kSign;
  else
    return Value(-1) < 0 ? bits ^ kSign : bits;
}

__device__ i64 least(i64 a, i64 b) { return a < b ? a : b; }

/// Sorts runs of a power of two, with a bitonic network. A tile holds one run of a long row, or many short
/// rows. Ties go by position, so the padding stays at the end.
extern "C" __global__ void __launch_bounds__(kThreads)
    sort_runs(const Value* values, Key* sorted_keys, i64* positions, i64 rows, i64 length, int run) {
  __shared__ Key keys[kTile];
  __shared__ short places[kTile];
  const i64 padded = (length + run - 1) / run * run;
  const auto for_each_slot = [&](auto visit) {
    for (int slot = threadIdx.x; slot < kTile; slot += kThreads) {
      const i64 row = (i64(blockIdx.x) * kTile + slot) / padded;
      const i64 column = i64(blockIdx.x) * kTile + slot - row * padded;
      visit(slot, row < rows && column < length, row * length + column, column);
    }
  };
  for_each_slot([&](int slot, bool is_real, i64 element, i64) {
    keys[slot] = is_real ? key_of(values[element]) : ~Key{0};
    places[slot] = slot;
  });
  for (int merged = 2; merged <= run; merged *= 2) {
    for (int distance = merged / 2; distance > 0; distance /= 2) {
      __syncthreads();
      for (int pair = threadIdx.x; pair < kTile / 2; pair += kThreads) {
        const int low = 2 * pair - (pair & (distance - 1));
        const int high = low ^ (2 * distance == merged ? merged - 1 : distance);
        const Key a = keys[low], b = keys[high];
        const short from_a = places[low], from_b = places[high];
        if (a < b || (a == b && from_a < from_b)) continue;
        keys[low] = b, keys[high] = a;
        places[low] = from_b, places[high] = from_a;
      }
    }
  }
  __syncthreads();
  for_each_slot([&](int slot, bool is_real, i64 element, i64 column) {
    if (is_real) positions[element] = column - slot + places[slot];
    if (is_real && sorted_keys != nullptr) sorted_keys[element] = keys[slot];
  });
}

/// The first index in [low, high) for which `holds` does not, as it does for all before.
template <class Index, class F>
__device__ Index partition_point(Index low, Index high, F holds) {
  while (low < high) {
    const Index middle = low + (high - low) / 2;
    if (holds(middle))
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

/// Merges neighbouring runs. A block makes one tile of the result, from the parts of two runs that end up
/// there.
extern "C" __global__ void __launch_bounds__(kThreads)
    merge_runs(const Key* from_keys, const i64* from_positions, Key* to_keys, i64* to_positions, i64 length,
               i64 run) {
  __shared__ Key keys[kTile];
  __shared__ i64 taken[2];  // from the first run, before this tile and after it
  const i64 tiles = (length + kTile - 1) / kTile;
  const i64 row = blockIdx.x / tiles * length;
  const i64 start = blockIdx.x % tiles * kTile;
  const i64 done = start % (2 * run);
  const i64 first = row + start - done;
  const i64 second = least(first + run, row + length);
  const i64 end = least(second + run, row + length);
  const int count = least(kTile, length - start);
  if (threadIdx.x < 2) {
    const i64 total = done + threadIdx.x * count;
    taken[threadIdx.x] =
        partition_point(total - least(total, end - second), least(total, second - first),
                        [&](i64 i) { return from_keys[first + i] <= from_keys[second + total - 1 - i]; });
  }
  __syncthreads();
  const int split = taken[1] - taken[0];
  const auto source_of = [&](int slot) {
    return slot < split ? first + taken[0] + slot : second + done - taken[0] + slot - split;
  };
  for (int slot = threadIdx.x; slot < count; slot += kThreads) keys[slot] = from_keys[source_of(slot)];
  __syncthreads();
  for (int slot = threadIdx.x; slot < count; slot += kThreads) {
    const Key key = keys[slot];
    const int others = slot < split ? partition_point(split, count, [&](int i) { return keys[i] < key; })
                                    : partition_point(0, split, [&](int i) { return keys[i] <= key; });
    const i64 target = row + start + slot + others - split;
    to_positions[target] = from_positions[source_of(slot)];
    if (to_keys != nullptr) to_keys[target] = key;
  }
}
