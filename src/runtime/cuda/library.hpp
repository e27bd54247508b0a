// Loads CUDA's libraries at first use, so that one binary runs with or without them.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

namespace symx::cuda {

/// The folders of the Toolkit's headers, if they are found.
std::vector<std::string> header_folders();

/// Stays loaded for the life of the process.
class Library {
 public:
  /// Tries each file where the loader looks, then in the usual places of a CUDA Toolkit.
  Library(const char* description, std::initializer_list<const char*> files);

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
