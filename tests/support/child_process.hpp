// Runs a small program in a fresh process, for whatever symx reads or does once per process.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace tests {

inline constexpr const char* kProbeOption = "--probe";

/// Computes 2x + 1 for x = [1, 2, 3] in floatX, and prints the lines `dtype=`, `device=`, `result=` and
/// `compilations=`, or else the error.
int probe_main();

/// A temporary folder that is removed with its contents.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }
  /// Returns the file's path.
  std::filesystem::path write(const std::string& name, const std::string& text) const;

 private:
  std::filesystem::path path_;
};

using Environment = std::map<std::string, std::string>;

/// The probe's output and errors. It has `home` for HOME, and of symx's settings only those in `variables`.
/// Throws if it ends by a signal.
std::string run_probe(const ScratchFolder& home, const Environment& variables = {});

}  // namespace tests
