// Turns generated C++ into a loaded shared object, through the disk cache.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "codegen/target.hpp"
#include "core/settings.hpp"

namespace symx::cpu {

/// A handle from dlopen.
using SharedObject = std::unique_ptr<void, int (*)(void*)>;

/// The program that the settings name, and where it is if it can be found.
std::string compiler_of(const Settings& settings);
std::optional<std::filesystem::path> find_program(const std::string& name);

class Compilation {
 public:
  /// `source` and `settings` must outlive it.
  Compilation(const std::string& source, const Target& target, const Settings& settings);

  /// Stands for the source, the options and the compiler.
  const std::string& key() const { return key_; }
  SharedObject load() const;
  /// Only makes sure that the cache has it.
  void store() const;

 private:
  /// Returns whether the cache took the result.
  bool compile(const std::filesystem::path& output) const;
  void require_compiler() const;

  const std::string& source_;
  const Settings& settings_;
  const char* level_;
  std::string compiler_;
  std::vector<std::string> options_;
  std::vector<std::string> libraries_;
  std::string key_;
};

}  // namespace symx::cpu
