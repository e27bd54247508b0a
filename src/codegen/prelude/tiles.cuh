// The tiles that CUDA kernels keep in shared memory. Their blocks have kBlock threads, unless they say
// otherwise.

constexpr int kBlock = 256;

template <class T>
HELPER T* shared_memory(int offset_bytes) {
  extern __shared__ __align__(128) u8 shared_bytes[];
  return reinterpret_cast<T*>(shared_bytes + offset_bytes);
}

template <class T>
HELPER void swap(T& a, T& b) {
  const T old = a;
  a = b;
  b = old;
}

// ---- Products ----

/// Side rows of a product's left factor, or columns of its right one, Depth terms at a time. It is laid out
/// along the same axis as in memory. `at(line, term)` computes an element.
template <int Side, int Depth, bool AlongDepth, class I, class F>
struct Panel {
  using T = decltype((*static_cast<F*>(nullptr))(0, 0));
  static constexpr int kSide = Side, kDepth = Depth, kEach = Side * Depth / kBlock;
  static constexpr int kPitch = AlongDepth ? Depth + 4 : Side;

  I first;
  I extent;
  F at;
  T held[kEach];

  HELPER void fetch(I from, I terms) {
#pragma unroll
    for (int k = 0; k < kEach; ++k) {
      const u32 cell = k * kBlock + threadIdx.x;
      const I line = first + (AlongDepth ? cell / Depth : cell % Side),
              term = from + (AlongDepth ? cell % Depth : cell / Side);
      const T value = at(least(line, extent - 1), least(term, terms - 1));
      held[k] = term < terms ? value : T(0);
    }
  }

  HELPER void put(T* memory) const {
#pragma unroll
    for (int k = 0; k < kEach; ++k) {
      const u32 cell = k * kBlock + threadIdx.x;
      memory[AlongDepth ? cell / Depth * kPitch + cell % Depth : cell] = held[k];
    }
  }

  /// A thread has four lines, chosen so that its neighbours read other banks.
  HELPER static int line_of(int member, int i) {
    return AlongDepth ? member + i * (Side / 4) : 4 * member + i;
  }

  /// Four terms of each of those.
  HELPER static void read(const T* memory, int member, int term, T (&elements)[4][4]) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const auto four = load_word<4>(
          memory + (AlongDepth ? line_of(member, i) * kPitch + term : (term + i) * kPitch + 4 * member));
#pragma unroll
      for (int k = 0; k < 4; ++k) (AlongDepth ? elements[i][k] : elements[k][i]) = four[k];
    }
  }
};

template <int Side, int Depth, bool AlongDepth, class I, class F>
HELPER Panel<Side, Depth, AlongDepth, I, F> make_panel(I first, I extent, F at) {
  return {first, extent, at};
}

/// Groups of threads share the terms out, each thread with 4 by 4 sums. It ends with element `k * kBlock +
/// threadIdx.x` of the tile in `results[k]`.
template <class Left, class Right, class I, class T, int Each>
HELPER void multiply_tile(Left& left, Right& right, I terms, T (&results)[Each]) {
  constexpr int kSide = Left::kSide, kDepth = Left::kDepth, kAcross = kSide / 4,
                kGroups = kBlock / (kAcross * kAcross);
  const int x = threadIdx.x % kAcross, y = threadIdx.x / kAcross % kAcross,
            group = threadIdx.x / (kAcross * kAcross);
  T* const memory = shared_memory<T>(0);
  T* const second = memory + kSide * (kDepth + 4);
  T sums[4][4] = {};
  // The next panels are on their way while these are multiplied.
#pragma unroll 1
  for (I from = -kDepth; from < terms; from += kDepth) {
    if (from + kDepth < terms) {
      left.fetch(from + kDepth, terms);
      right.fetch(from + kDepth, terms);
    }
#pragma unroll 1
    for (int term = 4 * group; from >= 0 && term < least<I>(kDepth, terms - from); term += 4 * kGroups) {
      T a[4][4], b[4][4];
      Left::read(memory, y, term, a);
      Right::read(second, x, term, b);
#pragma unroll
      for (int k = 0; k < 64; ++k)
        sums[k / 4 % 4][k % 4] = fma(a[k / 4 % 4][k / 16], b[k % 4][k / 16], sums[k / 4 % 4][k % 4]);
    }
    __syncthreads();
    if (from + kDepth >= terms) break;
    left.put(memory);
    right.put(second);
    __syncthreads();
  }
#pragma unroll
  for (int k = 0; k < 16; ++k)
    memory[(group * kSide + Left::line_of(y, k / 4)) * kSide + Right::line_of(x, k % 4)] = sums[k / 4][k % 4];
  __syncthreads();
#pragma unroll
  for (int k = 0; k < Each; ++k) {
    results[k] = 0;
#pragma unroll
    for (int other = 0; other < kGroups; ++other)
      results[k] += memory[(other * Each + k) * kBlock + threadIdx.x];
  }
}

// ---- Records ----

/// A record of Length elements for each of a block's threads.
template <class T, int Length, int Threads>
struct Records {
  T* memory;
  T held[Length];

  HELPER T& at(int record, int place) const { return memory[record * (Length | 1) + place]; }
  HELPER T& at(u32 element) const { return at(element / Length, element % Length); }

  HELPER void fetch(const T* from, int count) {
#pragma unroll
    for (int k = 0; k < Length; ++k) {
      if (k * Threads + int(threadIdx.x) < count) held[k] = from[k * Threads + threadIdx.x];
    }
  }
  HELPER void put() const {
#pragma unroll
    for (int k = 0; k < Length; ++k) at(k * Threads + threadIdx.x) = held[k];
  }
  HELPER void store(T* to, int count) const {
#pragma unroll
    for (int k = 0; k < Length; ++k) {
      if (k * Threads + int(threadIdx.x) < count)
        to[k * Threads + threadIdx.x] = at(k * Threads + threadIdx.x);
    }
  }
};

// ---- Time tiles ----

/// One axis of a time tile, which is no longer than the grid's and may run round its end.
template <class I>
struct TileAxis {
  HELPER TileAxis(I tile, I period, I halo, I kept, I first_inside, I inside)
      : period(period),
        start(tile * kept - halo),
        origin(wrapped(start)),
        rim_start(wrapped(first_inside + inside - origin)),
        halo(halo),
        kept(kept),
        rim(period - inside) {}

  HELPER I wrapped(I place) const {
    return place < 0 ? place + period : place >= period ? place - period : place;
  }
  /// Of a cell in the grid, held within a field's extent.
  HELPER I position(int cell, I extent) const {
    return least(origin + cell - (origin + cell >= period ? period : 0), extent - 1);
  }
  HELPER int distance(I from, I to) const {
    const I straight = to - from;
    return straight + (2 * straight > period ? -period : 2 * straight < -period ? period : 0);
  }
  HELPER bool keeps(int cell, I extent) const {
    return inside<I>(cell - halo, kept) & (start + cell < extent);
  }

  // The rim is the positions near the grid's two ends, which are one stretch of the circle.
  HELPER bool meets_rim(int cells) const {
    return rim > 0 && (rim_start < cells || rim_start + rim > period);
  }
  HELPER bool is_on_rim(int cell) const { return wrapped(cell - rim_start) < rim; }

  I period, start, origin, rim_start;
  int halo, kept, rim;
};

/// Each thread has a patch of Down by Across cells, and Lanes threads span a row.
template <class I, int Lanes, int Down, int Across>
struct TimeTile {
  static constexpr int kRows = kBlock / Lanes * Down, kColumns = Lanes * Across;

  TileAxis<I> rows, columns;

  /// Columns are dealt in turn to Across runs, each rotated, so that a warp meets every bank once whether its
  /// threads take neighbouring cells or neighbouring patches. A cell beyond the tile is some other.
  HELPER static int place(u32 row, u32 column) {
    const u32 run = column % Across;
    return row % kRows * kColumns + run * Lanes + (column / Across + run * (32 / Across)) % Lanes;
  }
  HELPER static int first_row() { return threadIdx.x / Lanes * Down; }
  HELPER static int first_column() { return threadIdx.x % Lanes * Across; }
  /// Counted from the thread's first cell. A field has spare rows above and below it for these to stray into.
  template <class T>
  HELPER static T& in_patch(T* field, int row, int column) {
    return (field + place(first_row(), first_column() + column))[row * kColumns];
  }

  // In these two, neighbouring threads take neighbouring cells.

  template <class T>
  HELPER void load(T* field, const T* from, I height, I width) const {
    T held[Down][Across];
#pragma unroll
    for (int k = 0; k < Down * Across; ++k) {
      const T* const line = from + rows.position(first_row() + k / Across, height) * width;
      held[k / Across][k % Across] = line[columns.position(k % Across * Lanes + threadIdx.x % Lanes, width)];
    }
#pragma unroll
    for (int k = 0; k < Down * Across; ++k)
      (field + place(first_row(), k % Across * Lanes + threadIdx.x % Lanes))[k / Across * kColumns] =
          held[k / Across][k % Across];
  }

  template <class T>
  HELPER void store(const T* field, T* to, I height, I width) const {
    const int lane = threadIdx.x % Lanes;
#pragma unroll 1
    for (int row = 0; row < Down; ++row) {
      if (!rows.keeps(first_row() + row, height)) continue;
      T* const line = to + ((rows.start + first_row() + row) * width + columns.start + lane);
#pragma unroll
      for (int column = 0; column < kColumns; column += Lanes) {
        const T value = (field + place(first_row(), column + lane))[row * kColumns];
        if (columns.keeps(column + lane, width)) line[column] = value;
      }
    }
  }

  /// Calls `act` once for each cell that is on a rim, when the whole block has come here.
  template <class F>
  HELPER void near_edges(F act) const {
    const int in_rows = rows.meets_rim(kRows) ? rows.rim * kColumns : 0;
    const int count = in_rows + (columns.meets_rim(kColumns) ? columns.rim * kRows : 0);
    if (count == 0) return;
    __syncthreads();
#pragma unroll 1
    for (int k = threadIdx.x; k < count; k += kBlock) {
      const bool by_row = k < in_rows;
      const I row = by_row ? rows.wrapped(rows.rim_start + k / kColumns) : (k - in_rows) % kRows;
      const I column = by_row ? k % kColumns : columns.wrapped(columns.rim_start + (k - in_rows) / kRows);
      if (row < kRows && column < kColumns && (by_row || !rows.is_on_rim(row))) act(row, column);
    }
  }
};
