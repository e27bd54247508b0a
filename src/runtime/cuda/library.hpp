// Loads CUDA's libraries at first use, so that one binary runs with or without them.
#pragma once

#include <array>
#include <string>
#include <vector>

namespace symx::cuda {

/// The folders of the Toolkit's headers, if they are found.
std::vector<std::string> header_folders();

struct LibraryName {
  const char* description;
  std::array<const char*, 2> files;  // the newer first
};
inline constexpr LibraryName kDriver{"the NVIDIA driver", {"libcuda.so.1"}};
inline constexpr LibraryName kNvrtc{"NVRTC, from the CUDA Toolkit", {"libnvrtc.so.13", "libnvrtc.so.12"}};
inline constexpr LibraryName kCublas{"cuBLAS, from the CUDA Toolkit", {"libcublas.so.13", "libcublas.so.12"}};
inline constexpr LibraryName kCusolver{"cuSOLVER, from the CUDA Toolkit",
                                       {"libcusolver.so.12", "libcusolver.so.11"}};
inline constexpr LibraryName kCufft{"cuFFT, from the CUDA Toolkit", {"libcufft.so.12", "libcufft.so.11"}};
inline constexpr LibraryName kNccl{"NCCL", {"libnccl.so.2"}};

/// Stays loaded for the life of the process.
class Library {
 public:
  /// Tries each file where the loader looks, then in the usual places of a CUDA Toolkit.
  explicit Library(const LibraryName& name);

  /// The file that was loaded.
  std::string path() const;

  /// Converts to any function pointer.
  struct Symbol {
    void* address;
    template <class F>
    operator F*() const {
      return reinterpret_cast<F*>(address);
    }
  };
  Symbol operator[](const std::string& name) const;

 private:
  const char* description_;
  void* handle_ = nullptr;
};

}  // namespace symx::cuda
