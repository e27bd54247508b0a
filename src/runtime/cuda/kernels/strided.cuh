// Copies between any two layouts. A complex element is two words, along one more axis.

struct Layouts {
  struct Axis {
    long long extent, to, from;
  };
  long long rank;
  Axis axes[33];  // from the fastest
};

template <class Word>
__device__ void move(char* to, long long target, const char* from, long long source) {
  reinterpret_cast<Word*>(to)[target] = reinterpret_cast<const Word*>(from)[source];
}

extern "C" __global__ void copy_strided(char* to, const char* from, long long count, int word_bytes,
                                        const __grid_constant__ Layouts layouts) {
  const long long threads = static_cast<long long>(gridDim.x) * blockDim.x;
  for (long long i = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += threads) {
    long long left = i, target = 0, source = 0;
    // Unrolling the divisions would double the time to compile.
#pragma unroll 1
    for (int k = 0; k < layouts.rank; ++k) {
      const long long position = left % layouts.axes[k].extent;
      left /= layouts.axes[k].extent;
      target += position * layouts.axes[k].to;
      source += position * layouts.axes[k].from;
    }
    if (word_bytes == 1) move<char>(to, target, from, source);
    if (word_bytes == 2) move<short>(to, target, from, source);
    if (word_bytes == 4) move<int>(to, target, from, source);
    if (word_bytes == 8) move<long long>(to, target, from, source);
  }
}
