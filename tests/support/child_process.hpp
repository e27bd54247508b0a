// Runs a small program in a fresh process, for whatever symx reads or does once per process.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace tests {

inline constexpr const char* kProbeOption = "--probe";

/// Computes 2x + 1 for x = [1, 2, 3] in floatX, and prints the lines `dtype=`, `device=`, `result=` and
/// `compilations=`, or else the error.
int probe_main();

inline constexpr const char* kCopyOption = "--copy";

/// Loads each .npy or .npz file, and saves it with "copy " before its name. It prints any error.
int copy_main(const std::vector<std::filesystem::path>& paths);

/// The exit status of a fork that runs the action, which must exit; or minus the signal that ended it. A
/// child that hangs gets SIGALRM.
int status_of_fork(const std::function<void()>& action);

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
