// LU of many small matrices, and the interchanges of an inverse. Real and Number are defined before this.
// Matrices lie column by column, and pivots and info count from 1, as in LAPACK.

template <class R>
struct alignas(2 * sizeof(R)) Complex {
  R re, im;
};

__device__ Real magnitude(Real x) { return fabs(x); }
__device__ Real magnitude(Complex<Real> z) { return fabs(z.re) + fabs(z.im); }

__device__ Real quotient(Real a, Real b) { return a / b; }
/// By Smith's method, which never squares.
__device__ Complex<Real> quotient(Complex<Real> a, Complex<Real> b) {
  if (fabs(b.re) < fabs(b.im)) a = {a.im, -a.re}, b = {b.im, -b.re};
  const Real ratio = b.im / b.re;
  const Real scale = b.re + b.im * ratio;
  return {(a.re + a.im * ratio) / scale, (a.im - a.re * ratio) / scale};
}

__device__ Real minus_product(Real c, Real a, Real b) { return c - a * b; }
__device__ Complex<Real> minus_product(Complex<Real> c, Complex<Real> a, Complex<Real> b) {
  return {c.re - (a.re * b.re - a.im * b.im), c.im - (a.re * b.im + a.im * b.re)};
}

template <class T>
__device__ void exchange(T& a, T& b) {
  const T kept = a;
  a = b;
  b = kept;
}

/// The first of the largest from `first` on, found by one warp. NaN wins, so that it reaches the results.
__device__ int find_pivot(const Number* column, int first, int n) {
  Real best = -1;
  int place = first;
  for (int row = first + threadIdx.x; row < n; row += warpSize) {
    const Real own = magnitude(column[row]);
    const Real size = own == own ? own : __int_as_float(0x7f800000);
    if (size > best) best = size, place = row;
  }
  for (int distance = warpSize / 2; distance > 0; distance /= 2) {
    const Real size = __shfl_xor_sync(~0u, best, distance);
    const int row = __shfl_xor_sync(~0u, place, distance);
    if (size > best || (size == best && row < place)) best = size, place = row;
  }
  return place;
}

/// A block takes a matrix, in shared memory if it is given room for one.
extern "C" __global__ void factorize(Number* matrices, int* all_pivots, int* infos, int n, bool has_room) {
  extern __shared__ Number room[];
  __shared__ int pivot_row;
  Number* const home = matrices + static_cast<long long>(blockIdx.x) * n * n;
  Number* const a = has_room ? room : home;
  int* const pivots = all_pivots + static_cast<long long>(blockIdx.x) * n;
  for (int i = threadIdx.x; has_room && i < n * n; i += blockDim.x) room[i] = home[i];
  __syncthreads();

  int info = 0;
  for (int k = 0; k < n; ++k) {
    Number* const multipliers = a + k * n;
    if (threadIdx.x < warpSize) {
      const int row = find_pivot(multipliers, k, n);
      if (threadIdx.x == 0) pivot_row = row, pivots[k] = row + 1;
    }
    __syncthreads();
    for (int column = threadIdx.x; column < n; column += blockDim.x)
      exchange(a[column * n + k], a[column * n + pivot_row]);
    __syncthreads();

    const Number pivot = multipliers[k];
    const bool is_zero = magnitude(pivot) == 0;
    if (is_zero && info == 0) info = k + 1;
    for (int row = k + 1 + threadIdx.x; !is_zero && row < n; row += blockDim.x)
      multipliers[row] = quotient(multipliers[row], pivot);
    __syncthreads();

    for (int column = k + 1 + threadIdx.x / warpSize; column < n; column += blockDim.x / warpSize) {
      const Number top = a[column * n + k];
      for (int row = k + 1 + threadIdx.x % warpSize; row < n; row += warpSize)
        a[column * n + row] = minus_product(a[column * n + row], multipliers[row], top);
    }
    __syncthreads();
  }
  for (int i = threadIdx.x; has_room && i < n * n; i += blockDim.x) home[i] = room[i];
  if (threadIdx.x == 0) infos[blockIdx.x] = info;
}

/// Where the interchanges take each row.
extern "C" __global__ void follow_rows(int* places, const int* __restrict__ pivots, int n) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n) return;
  int place = row;
#pragma unroll 8
  for (int k = 0; k < n; ++k) {
    const int other = pivots[k] - 1;
    place = place == k ? other : place == other ? k : place;
  }
  places[row] = place;
}

/// A block takes a column.
extern "C" __global__ void gather_columns(Number* __restrict__ to, const Number* __restrict__ from,
                                          const int* places, int n) {
  to += static_cast<long long>(blockIdx.x) * n;
  from += static_cast<long long>(places[blockIdx.x]) * n;
#pragma unroll 4
  for (int row = threadIdx.x; row < n; row += blockDim.x) to[row] = from[row];
}
