// Turns generated C++ into a loaded shared object, through the disk cache.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "codegen/target.hpp"
#include "core/settings.hpp"

namespace symx::cpu {

/// A handle from dlopen.
using SharedObject = std::unique_ptr<void, int (*)(void*)>;

class Compilation {
 public:
  /// `source` and `settings` must outlive it.
  Compilation(const std::string& source, const Target& target, const Settings& settings);

  /// Stands for the source, the options and the compiler.
  const std::string& key() const { return key_; }
  SharedObject load() const;

 private:
  SharedObject compile() const;

  const std::string& source_;
  const Settings& settings_;
  std::string compiler_;
  std::vector<std::string> options_;
  std::vector<std::string> libraries_;
  std::string key_;
};

}  // namespace symx::cpu
