// What the libraries' batched routines need done before and after them.

extern "C" __global__ void point_at_entries(char** pointers, char* first, long long stride_bytes, int count) {
  const int entry = blockIdx.x * blockDim.x + threadIdx.x;
  if (entry < count) pointers[entry] = first + entry * stride_bytes;
}

/// The first columns of square matrices, or of their adjoints. A complex element has two parts.
template <class T>
__device__ void copy_columns(T* to, const T* from, int total, int side, int columns, int parts,
                             bool adjoint) {
  const int place = blockIdx.x * blockDim.x + threadIdx.x;
  if (place >= total) return;
  const int part = place % parts;
  const int row = place / parts % side;
  const int column = place / parts / side % columns;
  const int entry = place / parts / side / columns;
  const T value =
      from[((entry * side + (adjoint ? row : column)) * side + (adjoint ? column : row)) * parts + part];
  to[place] = adjoint && part == 1 ? -value : value;
}

extern "C" __global__ void copy_singles(float* to, const float* from, int total, int side, int columns,
                                        int parts, bool adjoint) {
  copy_columns(to, from, total, side, columns, parts, adjoint);
}

extern "C" __global__ void copy_doubles(double* to, const double* from, int total, int side, int columns,
                                        int parts, bool adjoint) {
  copy_columns(to, from, total, side, columns, parts, adjoint);
}
